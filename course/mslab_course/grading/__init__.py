"""`mslab grade` and `mslab assign`. Nothing in this package is public: use the commands.

In a `run`, `files` finds a notebook, `students` says who sent it, `notebooks` reads it,
`plan` makes a `job` of it and its chapter, and `session` runs that in a `kernel` inside the
`sandbox`, where the `examiner` gives the verdicts. `matching` looks for the sender on the `roster`,
`crediting` merges the marks into the `book` (after `enrolment` of the roster, and `settling` of the
teacher's decisions), and the `store` keeps that as a `sheet` and `pages`, with their `edits`.
`editions` tells a notebook's language, and `wording` translates the English that the book keeps.
"""

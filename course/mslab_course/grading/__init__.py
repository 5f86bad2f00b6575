"""`mslab grade`. Nothing in this package is public: use the command.

A notebook's way through it: `files` finds it, `students` and `roster` say whose it is, `notebooks`
reads it, `plan` makes a `job` of it and its chapter, `session` runs that in a `kernel` inside the
`sandbox`, where the `examiner` gives the verdicts, and `book` and `pages` write them out.
"""

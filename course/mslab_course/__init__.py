"""The course around the lessons: the launcher, quizzes and checked exercises."""

from mslab_course.sealing import run_sealed, unseal

__all__ = ["run_sealed", "unseal"]

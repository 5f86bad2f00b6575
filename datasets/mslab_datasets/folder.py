"""The path of a data set's folder."""

import os


class Folder(str):
    """A path as text, which also joins with `/` as a `Path` does."""

    def __truediv__(self, name: str) -> "Folder":
        return Folder(os.path.join(self, name))

import sys

# These run on Windows' own Python. On Linux, `.ci/windows` provides one.
collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]

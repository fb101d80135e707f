"""The entry point of the child process. Its arguments are those of `write_reply`."""

import sys

from regstudio.data.reading.statistical.child import write_reply

if __name__ == "__main__":
    write_reply(*sys.argv[1:])

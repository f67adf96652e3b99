"""`python -m sampan`."""

import sys

from sampan.hapi.command_line import main

if __name__ == "__main__":
    sys.exit(main())

"""`forewarn-hook`, by the name that settings merged into Claude Code by hand give it."""

import sys

from forewarn.integrations.hook._command import main

__all__: list[str] = []

if __name__ == "__main__":
    sys.exit(main())

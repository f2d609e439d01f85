import sys

from forewarn.integrations.hook._command import main

sys.exit(main())

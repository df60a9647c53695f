"""`python -m planargs`."""

import sys

from planargs.cli.main import main

sys.exit(main())

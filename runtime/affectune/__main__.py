import sys

from affectune.cli import main

sys.exit(main())

"""`tipoc` with the test's own code in place of one stage's, to try the runner around it."""

import os
import sys
from types import ModuleType

from coordinator.cli import main

if __name__ == "__main__":
    stage = ModuleType(f"coordinator.stages.{sys.argv[1]}")
    exec(os.environ["STAGE_SOURCE"], vars(stage))
    sys.modules[stage.__name__] = stage
    main()

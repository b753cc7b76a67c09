"""`tipoc` with the test's own code in place of one stage's, to try the runner around it."""

import os
from types import ModuleType

from coordinator.cli import main
from coordinator.stages import runner

if __name__ == "__main__":
    stage = ModuleType("scripted")
    stage.finish = lambda env, receipt: None
    exec(os.environ["STAGE_SOURCE"], vars(stage))
    runner.load_stage = lambda name: stage
    main()

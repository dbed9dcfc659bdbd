"""Public simulators that record grasps. They need `mujoco==3.3.0` and an OSMesa library, and nothing of OAT's.

OAT's own worlds need a later MuJoCo, so give these an environment of their own.
"""

import os

os.environ.setdefault("MUJOCO_GL", "osmesa")
os.environ.setdefault("LP_NUM_THREADS", "0")

from .course import grid_world_4x3 as grid_world_4x3
from .course import land_of_oz as land_of_oz
from .course import safe_risky_dead as safe_risky_dead

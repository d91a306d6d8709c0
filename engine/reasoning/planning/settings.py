"""Who plans, and what users teach the planner."""

from manyhop.engine.records import Section


class PlannerSettings(Section):
    pass

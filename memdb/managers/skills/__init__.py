"""`SkillManager`."""

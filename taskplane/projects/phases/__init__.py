"""The five phases: intake, planning, execution, QA and validation."""

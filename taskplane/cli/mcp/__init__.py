"""The tools of `taskplane mcp`.

A function's name, parameters and docstring are what a model sees. Parameters are spelt as in the
TypeScript Taskplane's tools, hence `taskId`. No enum may contain the empty string, because Gemini's API
refuses that.
"""

"""The recovery policy: what to do about a failure, and whether to ask the operator first.

A failure has a *symptom*. The symptom's *playbook* names a *remedy*, which is a recovery action, and a risk
*tier*. The operator's *autonomy* setting says which tiers need no question. `policy.recommend` is the entry
point, and `playbooks.py` says how to add a playbook. This package imports nothing from `taskplane`.
"""

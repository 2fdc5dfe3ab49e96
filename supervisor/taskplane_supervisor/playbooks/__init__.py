"""What is done about each symptom. The `BOOKS` of every file in this folder count."""

from importlib import import_module
from pkgutil import iter_modules

from taskplane_supervisor.symptoms import Playbook, Symptom

PLAYBOOKS: dict[Symptom, Playbook] = {
    book.symptom: book
    for module in iter_modules(__path__)
    for book in import_module(f"{__name__}.{module.name}").BOOKS
}

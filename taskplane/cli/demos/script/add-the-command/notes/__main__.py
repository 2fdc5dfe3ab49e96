import sys

from notes.search import find
from notes.store import load_all, save

match sys.argv[1:]:
    case [folder, "save", name, text]:
        save(folder, name, text)
    case [folder, "find", word]:
        print(*find(load_all(folder), word), sep="\n")
    case _:
        sys.exit("usage: notes FOLDER save NAME TEXT | notes FOLDER find WORD")

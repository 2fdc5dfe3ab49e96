def find(texts, word):
    return sorted(name for name, text in texts.items() if word.casefold() in text.casefold())

def lacking():
    return []

def is_archive(p): return False
def read_archive(p,i): pass

"""The modes of a changed system, from the factorisation of the intact one."""

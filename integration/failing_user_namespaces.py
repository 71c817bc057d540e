"""Runs a command whose calls of clone for a new user namespace fail. Usage: ERRNO COMMAND..."""

import ctypes
import os
import sys

CLONE_NEWUSER = 0x10000000
SCMP_ACT_ALLOW = 0x7FFF0000
SCMP_ACT_ERRNO = 0x00050000
SCMP_CMP_MASKED_EQ = 7


class Comparison(ctypes.Structure):
    _fields_ = [
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


def fail_user_namespaces_with(error):
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SCMP_ACT_ALLOW))
    clone = seccomp.seccomp_syscall_resolve_name(b"clone")
    has_flag = ctypes.byref(Comparison(0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER))
    assert seccomp.seccomp_rule_add_array(rules, SCMP_ACT_ERRNO | error, clone, 1, has_flag) == 0
    assert seccomp.seccomp_load(rules) == 0


if __name__ == "__main__":
    fail_user_namespaces_with(int(sys.argv[1]))
    os.execvp(sys.argv[2], sys.argv[2:])

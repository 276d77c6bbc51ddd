"""What another program printed, as part of a message."""

import re

_WIDEST = 300


def last_lines(output: str, most: int) -> str:
    """Indented, each after a line break, and without a URL's credentials. No line is cut, lest a secret be."""
    lines = [line.rstrip() for line in re.sub(r"://[^/\s]*@", "://", output).split("\n") if line.strip()]
    return "".join(f"\n    {line if len(line) <= _WIDEST else '(a long line)'}" for line in lines[-most:])


def crash_message(package: str, ending: str, output: str) -> str:
    """After a fatal signal, the stack of the thread that caused it says more than the stacks of the others."""
    output = re.sub(r"(?m)^Thread 0x.*\n(?:  .*\n)*|^Extension modules: .*", "", output)
    output = re.sub(r"(?m)^  File .*/(?:pz_connectors/hosting/\w+|threading)\.py.*\n", "", output)
    lines = last_lines(output, 12)
    return f"the process of package {package} {ending}" + (f", after printing:{lines}" if lines else "")

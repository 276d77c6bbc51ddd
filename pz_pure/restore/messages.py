"""What another program printed, as part of a message."""

import re

_WIDEST = 1000


def last_lines(output: str, most: int) -> str:
    """Indented, each after a line break, and without a URL's credentials. No line is cut, lest a secret be."""
    lines = [line.rstrip() for line in re.sub(r"://[^/\s]*@", "://", output).split("\n") if line.strip()]
    return "".join(f"\n    {line if len(line) <= _WIDEST else '(a long line)'}" for line in lines[-most:])


def complaint(output: str, scratch: str) -> str:
    """What pip or git said from its first error on, and the warning before that, as of an index that is down."""
    error = re.search(r"(?mi)^ *(?:error|fatal):", output)
    before, said = (output[: error.start()], output[error.start() :]) if error else ("", output)
    said = re.sub(r"(?ms)^To fix this you could try to:.*", "", said)
    said = "\n".join([*re.findall(r"(?m)^ *WARNING: .*", before)[-1:], said])
    return last_lines(re.sub(rf"(?:file://)?{re.escape(scratch)}/", "", said), 24)


def raised_at(trace: str, environment: str) -> str:
    """The traceback's last place inside the environment, if it has one."""
    places = re.findall(rf'(?m)^ *File "{re.escape(environment)}/(.*)", line (\d+), in ', trace)
    return "".join(f", at {file}:{line}" for file, line in places[-1:])


def crash_message(package: str, ending: str, output: str) -> str:
    """After a fatal signal, the stack of the thread that caused it says more than the stacks of the others."""
    output = re.sub(r"(?m)^Thread 0x.*\n(?:  .*\n)*|^Extension modules: .*", "", output)
    output = re.sub(r"(?m)^  File .*/(?:pz_connectors/hosting/\w+|threading)\.py.*\n", "", output)
    lines = last_lines(output, 12)
    return f"the process of package {package} {ending}" + (f", after printing:{lines}" if lines else "")

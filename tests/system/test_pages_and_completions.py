"""The installed manual pages, and the completions in the real shells, against `--help`."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, require_tool, run, weft

pytestmark = pytest.mark.unsanitized

# Each starts an interactive shell in which Ctrl-T prints "<<CANDIDATES>>" for the line so far, and clears it.
BASH = r"""
. /usr/share/bash-completion/bash_completion
. SHARE/bash-completion/completions/weft
report() { _weft "$@"; printf '<<%s>>\n' "${COMPREPLY[*]}"; COMPREPLY=(); }
complete -F report weft
bind '"\C-t": "\t\C-u"'
PS1='ready> '
"""
ZSH = r"""
fpath=(SHARE/zsh/site-functions $fpath)
autoload -Uz compinit && compinit -u -D
compadd() {
  local -a matched
  [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\ * ]] || builtin compadd -O matched "$@"
  found+=($matched)
  builtin compadd "$@"
}
report() { found=(); zle complete-word; print -r -- "<<$found>>"; BUFFER=; }
unsetopt autolist automenu
zle -N report
bindkey -e '^T' report
PS1='ready> '
"""


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix / "share"


@pytest.fixture(scope="module")
def helps():
    names = re.findall(r"^  (\w+) ", weft("--help").stdout, re.MULTILINE)
    assert {"record", "report"} <= set(names)
    return {name: weft(name, "--help").stdout for name in names}


def options_in(text):
    return [re.split(r" +", line, maxsplit=1) for line in re.findall(r"^  (-.*)", text, re.MULTILINE)]


def test_the_pages_say_what_help_says(share, helps):
    require_tool("mandoc")

    def page(name):
        path = share / f"man/man1/{name}.1"
        run("mandoc", "-Tlint", "-Werror", path)
        return " ".join(re.sub(r".\x08", "", run("mandoc", "-Tascii", "-Owidth=900", path).stdout).split())

    assert re.findall(r"weft-(\w+)\(1\)", page("weft")) == list(helps)
    for name, text in helps.items():
        shown = page(f"weft-{name}")
        for line in text.splitlines():
            words = " ".join(re.sub(r"^(Usage|Options|Examples):|^  -h,--help.*", "", line).split())
            assert re.sub(r"^(-[\w-]+),-", r"\1, -", words) in shown


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text, re.DOTALL)):
        assert select.select([terminal], [], [], 100)[0], text
        text += os.read(terminal, 65536).decode(errors="replace")
    return found


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, share, tmp_path_factory):
    """A function from a line to what the shell offers at its end."""
    require_tool(request.param)
    home = tmp_path_factory.mktemp("home")
    variables = {
        "HOME": str(home),
        "ZDOTDIR": str(home),
        "PATH": f"{BUILD}/bin:/usr/bin:/bin",
        "TERM": "vt100",
    }
    if request.param == "fish":

        def ask_fish(line):
            script = "source $argv[1]; complete -C $argv[2]"
            path = share / "fish/vendor_completions.d/weft.fish"
            result = run("fish", "--no-config", "-c", script, path, line, env=variables)
            assert result.stderr == ""
            return {row.split("\t")[0] for row in result.stdout.splitlines()}

        yield ask_fish
        return

    (home / ".zshrc").write_text((BASH if request.param == "bash" else ZSH).replace("SHARE", str(share)))
    command = ["bash", "--rcfile", home / ".zshrc", "-i"] if request.param == "bash" else ["zsh", "-d", "-i"]
    terminal, inner = pty.openpty()

    def ask(line):
        os.write(terminal, line.encode() + b"\x14")
        return set(read_until(terminal, "<<(.*?)>>")[1].split())

    pipes = {"stdin": inner, "stdout": inner, "stderr": inner}
    with subprocess.Popen(["setsid", "--ctty", *command], env=variables, **pipes) as shell:
        try:
            read_until(terminal, "ready> ")
            yield ask
        finally:
            shell.kill()
            os.close(terminal)
            os.close(inner)


def test_completions(complete, helps):
    Path("host.dat").touch()
    Path("hosts").mkdir()
    Path("hosts/metadata").touch()
    assert complete("weft ") >= set(helps)
    assert complete("weft help repo") == {"report"}
    for name, text in helps.items():
        expected = {
            word for names, _ in options_in(text) for word in names.split(",") if word.startswith("--")
        }
        assert complete(f"weft {name} --") == expected, name
    assert complete("weft report --format ") == {"text", "jsonl", "csv"}
    assert complete("weft itrace main --engine s") == {"step"}
    assert complete("weft profile --by ") == {"thread", "event"}
    assert "callstack-user" in complete("weft record -e sched --context c")
    assert "host.dat" in complete("weft report --raw ho") & complete("weft record -o ho")
    assert {word.rstrip("/") for word in complete("weft report --symbols ho")} == {"hosts"}
    assert "host.dat" not in complete("weft report --limit ho") | complete("weft doctor ho")
    assert str(os.getpid()) in complete(f"weft record -p {os.getpid()}")
    assert {word.rstrip("/") for word in complete("weft start web --cgroup ho")} == {"hosts"}
    assert "sha256sum" in complete("weft record -e sched -- sha256s")

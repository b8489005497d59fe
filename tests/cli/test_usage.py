"""Help, the manual page, the completions, the short form of run, and mistyped words."""

import functools
import re
import shlex
import shutil

import harness
import pytest
from cli_support import assert_refused, stallblame
from installed import DEMO, assert_blames_the_demo, needs_checkout, succeed

PACKAGING = harness.SOURCE / "packaging"
COMMANDS = ["run", "report", "gather", "diff", "check", "top", "doctor"]


@functools.cache
def help_of(*command):
    return succeed(harness.STALLBLAME, *command, "--help").stdout


def flags_of(command):
    return set(re.findall(r"^  (?:-\w, )?(--[a-z][a-z0-9-]*)", help_of(command), re.M))


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z0-9-]*", text))


def test_help_lists_every_command():
    listed = help_of().split("Commands:\n")[1].split("\n\n")[0]
    assert sorted(line.split()[0] for line in listed.splitlines()) == sorted(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert f"stallblame {command}" in help_of(command).split("Examples:")[1]
    assert stallblame("help", command).stdout == help_of(command)


def test_both_commands_have_one_version():
    (version,) = re.fullmatch(
        r"stallblame (\d+\.\d+\.\d+)\n", stallblame("--version").stdout
    ).groups()
    assert succeed(harness.EXEC_WRAPPER, "--version").stdout == f"stallblame-exec {version}\n"


@needs_checkout
@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag(command):
    manual = re.sub(r"\\f[BIR]|\\", "", (PACKAGING / "stallblame.1").read_text())
    sections = dict(part.split("\n", 1) for part in re.split(r"^\.S[HS] ", manual, flags=re.M))
    own = sections[command]
    shared = "".join(
        text for title, text in sections.items() if title[:4] == "WHAT" and title in own
    )
    assert flags_in(own + shared) - {"--help"} == flags_of(command)


@needs_checkout
@pytest.mark.skipif(not shutil.which("mandoc"), reason="needs mandoc")
def test_the_manual_is_well_formed():
    succeed("mandoc", "-Tlint", "-Wwarning", PACKAGING / "stallblame.1")


def bash_offers(*words):
    script = (
        'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _stallblame; echo "${COMPREPLY[@]}"'
    )
    completion = PACKAGING / "completion.bash"
    return set(succeed("bash", "-c", script, completion, harness.STALLBLAME, *words).stdout.split())


# Completes a line in a real line editor, and prints what the completion system offers.
ZSH_TYPIST = r"""
zmodload zsh/zpty
zpty typist zsh -f -i
zpty -w typist "fpath=($1 \$fpath); autoload compinit; compinit -u -D; stty -echo"
zpty -w typist 'compadd() {
  if (( ${@[(I)-[ODA]]} )); then builtin compadd "$@"; return; fi
  local -a found; builtin compadd -O found "$@"; print -l "" "<"${^found}">"; builtin compadd "$@"
}; finish() { zle complete-word; print "FINI""SHED" }; zle -N finish; bindkey "^I" finish'
zpty -w -n typist "$2"$'\t'
zpty -r typist seen '*FINISHED*'
print -r -- $seen
"""


@pytest.fixture
def zsh_offers(tmp_path):
    if not shutil.which("zsh"):
        pytest.skip("needs zsh")
    shutil.copy(PACKAGING / "completion.zsh", tmp_path / "_stallblame")

    def offers(*words):
        line = " ".join([shlex.quote(str(harness.STALLBLAME)), *words])
        done = harness.execute("zsh", "-fc", ZSH_TYPIST, "zsh", tmp_path, line)
        return set(re.findall(r"^<(\S+)>$", done.stdout, re.M))

    return offers


@pytest.fixture(params=["bash", "zsh"])
def offers(request):
    return bash_offers if request.param == "bash" else request.getfixturevalue("zsh_offers")


@needs_checkout
@pytest.mark.parametrize("command", COMMANDS)
def test_completion_has_every_flag(offers, command):
    assert offers(command, "--") == flags_of(command) | {"--help"}


@needs_checkout
def test_completion_of_commands_and_values(offers):
    assert offers("") == set(COMMANDS)
    assert offers("--cupti", "--group-by", "") == {"line", "kernel", "range"}
    assert "row-copies" in offers("check", "--forbid", "row")
    assert "--cupti" not in offers("run", "./app", "--")
    assert offers("report", "--format", "") >= {"text", "json"}


@pytest.mark.parametrize("flags", [[], ["--"], ["--all"]])
def test_a_program_alone_is_run(flags, tmp_path):
    done = stallblame(*flags, *DEMO, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (recording,) = tmp_path.iterdir()
    assert_blames_the_demo(recording)


def test_a_program_on_the_path_keeps_its_arguments(tmp_path):
    done = stallblame("sh", "-c", 'echo "$0"; exit 7', "--help", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (7, "--help\n")


def test_a_program_in_this_folder_needs_its_path(tmp_path):
    shutil.copy("/bin/true", tmp_path / "solver")
    assert_refused(stallblame("solver", cwd=tmp_path), "did you mean './solver'?")


@pytest.mark.parametrize(
    ("words", "likely"),
    [
        ("reprot rec", "report"),
        ("rnu ./app", "run"),
        ("Doctor", "doctor"),
        ("--verison", "--version"),
        ("--cutpi ./app", "--cupti"),
        ("run -cupti ./app", "--cupti"),
        ("run --max_size=1GB ./app", "--max-size"),
        ("report --fromat json rec", "--format"),
        ("report --format jsno rec", "json"),
        ("diff --rnage step a b", "--range"),
        ("check --incomplete rec", "--allow-incomplete"),
        ("top --onse rec", "--once"),
        ("doctor --timout 1", "--timeout"),
    ],
)
def test_a_slip_gets_the_likely_word(words, likely):
    assert_refused(stallblame(*words.split()), f"did you mean '{likely}'?")


@pytest.mark.parametrize("words", [["frobnicate"], [""], ["x" * 5000], ["top", "--cupti"]])
def test_a_far_word_gets_no_guess(words):
    assert_refused(stallblame(*words), "unknown")
    assert "did you mean" not in stallblame(*words).stderr

// Completions for bash, zsh and fish.

#include <fmt/core.h>

#include "generator/usage.hpp"

namespace weft::packaging {
namespace {

using Takes = OptionUsage::Takes;

std::string shell_quoted(std::string_view text) { return "'" + replaced(text, {{'\'', "'\\''"}}) + "'"; }
std::string fish_quoted(std::string_view text) {
  return "'" + replaced(text, {{'\'', "\\'"}, {'\\', "\\\\"}}) + "'";
}

std::string command_names(const Usages& commands) {
  std::string names = "help";
  for (const CommandUsage& command : commands) names.append(" ").append(command.name);
  return names;
}

std::string bash_action(const OptionUsage& option) {
  if (option.takes == Takes::choice) return fmt::format("choices='{}'", joined(option.choices, " "));
  if (option.takes == Takes::file) return "_filedir";
  if (option.takes == Takes::folder) return "_filedir -d";
  return option.takes == Takes::pid ? "_pids" : ":";
}

std::string zsh_action(const OptionUsage& option) {
  if (option.takes == Takes::choice) return fmt::format("({})", joined(option.choices, " "));
  if (option.takes == Takes::file) return "_files";
  if (option.takes == Takes::folder) return "_files -/";
  return option.takes == Takes::pid ? "_weft_pids" : " ";
}

std::string fish_action(const OptionUsage& option) {
  if (option.takes == Takes::choice) return fmt::format(" -x -a '{}'", joined(option.choices, " "));
  if (option.takes == Takes::file) return " -r -F";
  if (option.takes == Takes::folder) return " -x -a '(__fish_complete_directories)'";
  if (option.takes == Takes::pid) return " -x -a '(__fish_complete_pids)'";
  return option.takes == Takes::text ? " -x" : "";
}

}  // namespace

std::string bash_completion(const Usages& commands) {
  std::string cases;
  for (const CommandUsage& command : commands) {
    std::string names;
    std::string values;
    for (const OptionUsage& option : command.options) {
      names += joined(option.names, " ") + ' ';
      if (option.takes != Takes::nothing)
        values += fmt::format("        {}) {} ;;\n", joined(option.names, " | "), bash_action(option));
    }
    cases += fmt::format(R"(    {})
      {}
      case $prev in
{}        *) if [[ $cur == -* ]]; then choices='{}'; else {}; fi ;;
      esac
      ;;
)",
                         command.name, command.runs_program ? "_weft_program && return" : ":", values, names,
                         command.takes_files ? "_filedir" : ":");
  }
  return fmt::format(R"(# bash's completion for weft.

# What follows "--" is completed as a command line of its own.
_weft_program() {{
  local index
  for ((index = 2; index < COMP_CWORD; ++index)); do
    if [[ ${{COMP_WORDS[index]}} == -- ]]; then
      _command_offset $((index + 1))
      return 0
    fi
  done
  return 1
}}

_weft() {{
  local cur prev words cword split choices=
  _init_completion -s || return
  ((cword > 1)) || choices='{0} --help --version'
  ((cword == 1)) || case ${{words[1]}} in
    help) choices='{0}' ;;
{1}  esac
  [[ -z $choices ]] || mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}}

complete -F _weft weft
)",
                     command_names(commands), cases);
}

std::string zsh_completion(const Usages& commands) {
  std::string summaries;
  std::string cases;
  for (const CommandUsage& command : commands) {
    summaries += fmt::format("  {}\n", shell_quoted(fmt::format("{}:{}", command.name, command.summary)));
    cases += fmt::format("  {})\n{}    _arguments -s -S", command.name,
                         command.runs_program
                             ? "    if ((separator < CURRENT)); then\n"
                               "      shift $separator words; ((CURRENT -= separator)); _normal; return\n"
                               "    fi\n"
                             : "");
    for (const OptionUsage& option : command.options) {
      const bool has_value = option.takes != Takes::nothing;
      const std::string help = replaced(option.help, {{'[', "\\["}, {']', "\\]"}, {'\\', "\\\\"}});
      const std::string value =
          has_value ? fmt::format(":{}:{}", replaced(option.value_name, {{':', "\\:"}}), zsh_action(option))
                    : "";
      for (const std::string& name : option.names) {
        const char* const joint = !has_value ? "" : name.starts_with("--") ? "=" : "+";
        cases += " \\\n      " + shell_quoted(fmt::format("*{}{}[{}]{}", name, joint, help, value));
      }
    }
    if (command.takes_files) cases += " \\\n      '*:file:_files'";
    if (command.runs_program) cases += " \\\n      '*: : '";
    cases += "\n    ;;\n";
  }
  return fmt::format(R"zsh(#compdef weft

# _pids offers only those of this terminal.
_weft_pids() {{
  local -a processes=(${{(f)"$(ps -e -o pid= -o comm= | sed 's/^ *//; s/  */:/')"}})
  _describe process processes
}}

local -a summaries=(
{}  'help:Show the options of a command'
)
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
  _describe command summaries
  return
fi
shift words
((--CURRENT))
local separator=${{words[(ie)--]}}
case $words[1] in
{}esac
)zsh",
                     summaries, cases);
}

std::string fish_completion(const Usages& commands) {
  std::string text = fmt::format(R"(# fish's completion for weft.

# Whether the command is the one named, and its options have not ended.
function __weft_in
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not contains -- -- $words
end

function __weft_program
    set -l words (commandline -opc)
    set -l separator (contains -i -- -- $words)
    complete -C (string join ' ' -- (string escape -- $words[(math $separator + 1)..]) (commandline -ct))
end

complete -c weft -f
complete -c weft -n 'contains -- -- (commandline -opc)' -a '(__weft_program)'
complete -c weft -n __fish_is_first_arg -l version -d 'Print the version'
complete -c weft -n '__weft_in help' -a '{}'
)",
                                 command_names(commands));
  for (const CommandUsage& command : commands) {
    text += fmt::format("\ncomplete -c weft -n __fish_is_first_arg -a {} -d {}\n", command.name,
                        fish_quoted(command.summary));
    const std::string start = fmt::format("complete -c weft -n '__weft_in {}'", command.name);
    if (command.takes_files) text += start + " -F\n";
    for (const OptionUsage& option : command.options) {
      text += start;
      for (const std::string& name : option.names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      text += fmt::format("{} -d {}\n", fish_action(option), fish_quoted(option.help));
    }
  }
  return text;
}

}  // namespace weft::packaging

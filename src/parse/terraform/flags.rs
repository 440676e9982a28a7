//! Parses a Terraform command line into flags and plain words.
//!
//! It follows Go's flag package, as Terraform does. A flag has one dash or two. Its value follows
//! `=`, or is the next word if the flag is known to take one:
//!
//! ```text
//! -chdir=prod apply -var region=eu --parallelism=3 -auto-approve
//! ```
//!
//! Parsing never fails, since the words may come from the log of a mistyped command.

/// What a flag is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Variable,
    /// Narrows or alters what is changed, as `-target` does.
    Selection,
    /// Changes only how a command runs or prints.
    Execution,
    /// Skips the prompt before an apply.
    Approval,
    Backend,
    /// Controls what `init` installs, or how it sets up the working directory.
    Installation,
    /// A flag that `tflogdiff bisect` accepts only when `bisect` plans without applying.
    PlanOnly,
    /// Reads or writes files or state other than those of the working directory.
    OtherFiles,
    Unknown,
}

/// The flags of each purpose. A trailing `=` marks a flag that takes a value, which may be given as
/// the next word.
#[rustfmt::skip]
const KNOWN_FLAGS: &[(Purpose, &[&str])] = &[
    (Purpose::Variable, &["var=", "var-file="]),
    (Purpose::Selection, &[
        "target=", "target-file=", "exclude=", "exclude-file=", "replace=", "destroy",
        "refresh-only",
    ]),
    (Purpose::Execution, &[
        "parallelism=", "lock-timeout=", "lock", "input", "refresh", "json", "no-color",
        "compact-warnings", "concise", "consolidate-warnings", "consolidate-errors",
        "deprecation=", "show-sensitive", "module-depth=",
    ]),
    (Purpose::Approval, &["auto-approve"]),
    (Purpose::Backend, &["backend", "backend-config=", "cloud"]),
    (Purpose::Installation, &[
        "plugin-dir=", "upgrade", "get", "get-plugins", "verify-plugins", "lockfile=",
        "reconfigure", "test-directory=", "no-tests", "check-variables",
    ]),
    (Purpose::PlanOnly, &["detailed-exitcode", "invoke="]),
    (Purpose::OtherFiles, &[
        "chdir=", "state=", "state-out=", "backup=", "out=", "json-into=", "generate-config-out=",
        "migrate-state", "force-copy", "from-module=",
    ]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Argument<'a> {
    Flag(Flag<'a>),
    /// A command's name, or an operand such as an address or a saved plan.
    Word(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flag<'a> {
    /// The name without its dashes.
    pub name: &'a str,
    pub value: Option<&'a str>,
    pub purpose: Purpose,
    pub takes_value: bool,
    /// The word that holds the flag's name, with its dashes and any `=value`.
    written: &'a str,
    /// The value, if it was written as a word of its own.
    next_word: Option<&'a str>,
}

impl<'a> Flag<'a> {
    /// Whether a boolean flag is on: `-lock` and `-lock=true` are, and `-lock=false` is not.
    pub(crate) fn is_on(&self) -> bool {
        !matches!(
            self.value,
            Some("false" | "False" | "FALSE" | "f" | "F" | "0")
        )
    }

    /// The flag's one or two words, as they were written.
    pub(crate) fn as_written(&self) -> impl Iterator<Item = &'a str> {
        std::iter::once(self.written).chain(self.next_word)
    }
}

/// Parses `arguments`, which do not include the program's name.
pub(crate) fn parse(arguments: &[impl AsRef<str>]) -> impl Iterator<Item = Argument<'_>> {
    let mut rest = arguments.iter().map(AsRef::as_ref);
    std::iter::from_fn(move || next_argument(&mut rest))
}

/// Only the flags among `arguments`.
pub(crate) fn flags(arguments: &[impl AsRef<str>]) -> impl Iterator<Item = Flag<'_>> {
    parse(arguments).filter_map(|argument| match argument {
        Argument::Flag(flag) => Some(flag),
        Argument::Word(_) => None,
    })
}

/// Only the plain words among `arguments`. The first is the command's name.
pub(crate) fn words(arguments: &[impl AsRef<str>]) -> impl Iterator<Item = &str> {
    parse(arguments).filter_map(|argument| match argument {
        Argument::Flag(_) => None,
        Argument::Word(word) => Some(word),
    })
}

/// The last flag called `name`, which is the one that Terraform obeys.
pub(crate) fn last<'a>(arguments: &'a [impl AsRef<str>], name: &str) -> Option<Flag<'a>> {
    flags(arguments).filter(|flag| flag.name == name).last()
}

/// Whether the boolean flag called `name` is given, and is on.
pub(crate) fn is_on(arguments: &[impl AsRef<str>], name: &str) -> bool {
    last(arguments, name).is_some_and(|flag| flag.is_on())
}

fn next_argument<'a>(rest: &mut impl Iterator<Item = &'a str>) -> Option<Argument<'a>> {
    let written = rest.next()?;
    let text = match written.strip_prefix("--").or(written.strip_prefix('-')) {
        // A lone `-` or `--` is not a flag.
        None | Some("") => return Some(Argument::Word(written)),
        Some(text) => text,
    };
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (text, None),
    };
    let (purpose, takes_value) = look_up(name);
    let next_word = if takes_value && value.is_none() {
        rest.next()
    } else {
        None
    };
    Some(Argument::Flag(Flag {
        name,
        value: value.or(next_word),
        purpose,
        takes_value,
        written,
        next_word,
    }))
}

/// A flag's purpose, and whether it takes a value.
fn look_up(name: &str) -> (Purpose, bool) {
    for (purpose, names) in KNOWN_FLAGS {
        if let Some(known) = names
            .iter()
            .find(|known| known.trim_end_matches('=') == name)
        {
            return (*purpose, known.ends_with('='));
        }
    }
    (Purpose::Unknown, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<&str> {
        line.split(' ').collect()
    }

    #[test]
    fn a_value_is_read_after_an_equals_sign_or_from_the_next_word() {
        for line in ["-var=a=b", "--var=a=b", "-var a=b", "--var a=b"] {
            let arguments = split(line);
            let flag = last(&arguments, "var").unwrap();
            assert_eq!(flag.value, Some("a=b"), "{line}");
            assert_eq!(flag.purpose, Purpose::Variable);
            assert_eq!(Vec::from_iter(flag.as_written()), arguments);
        }
    }

    #[test]
    fn only_a_flag_that_takes_a_value_consumes_the_next_word() {
        let arguments = split("-chdir=a state rm -state old -lock a_b.c -new a_b.d -");
        assert_eq!(
            Vec::from_iter(words(&arguments)),
            ["state", "rm", "a_b.c", "a_b.d", "-"]
        );
    }

    #[test]
    fn a_flag_at_the_end_lacks_its_value() {
        let flag = last(&["plan", "-target"], "target").unwrap();
        assert!(flag.takes_value);
        assert_eq!(flag.value, None);
    }

    #[test]
    fn a_boolean_flag_is_on_unless_its_last_value_is_false() {
        for (line, expected) in [
            ("apply -destroy", true),
            ("apply --destroy=true", true),
            ("apply -destroy=false", false),
            ("apply -destroy -destroy=0", false),
            ("apply -var -destroy", false),
            ("apply destroy", false),
        ] {
            assert_eq!(is_on(&split(line), "destroy"), expected, "{line}");
        }
    }
}

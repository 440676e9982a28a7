//! Parses and checks the Terraform arguments of a live bisect.
//!
//! Arguments come from the command line and from `TF_CLI_ARGS*`, and are read as Go's flag package
//! reads them. A flag that could touch files or state outside the scratch copy is refused. The rest
//! are shared out among the commands of a step: init, plan, apply and destroy.

use anyhow::{Context, Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Validate,
    Plan,
    Apply,
}

/// What a flag is for, which decides the commands that get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Variable,
    /// Narrows or alters what is changed, as `-target` does, so a destroy must not get it.
    Selection,
    /// Changes only how a command runs or prints.
    Manner,
    Approval,
    Backend,
    Installation,
    PlanOnly,
    /// Reads or writes outside the scratch copy.
    Escape,
    Unknown,
}

/// Each purpose's flags. `=` marks one that takes a value, which may then be the next word.
const FLAGS: &[(Purpose, &str)] = &[
    (Purpose::Variable, "var= var-file="),
    (
        Purpose::Selection,
        "target= target-file= exclude= exclude-file= replace= destroy refresh-only",
    ),
    (
        Purpose::Manner,
        "parallelism= lock-timeout= lock input refresh json no-color compact-warnings concise",
    ),
    (
        Purpose::Manner,
        "consolidate-warnings consolidate-errors deprecation= show-sensitive module-depth=",
    ),
    (Purpose::Approval, "auto-approve"),
    (Purpose::Backend, "backend backend-config= cloud"),
    (
        Purpose::Installation,
        "plugin-dir= upgrade get get-plugins verify-plugins lockfile= reconfigure",
    ),
    (
        Purpose::Installation,
        "test-directory= no-tests check-variables",
    ),
    (Purpose::PlanOnly, "detailed-exitcode invoke="),
    (
        Purpose::Escape,
        "chdir= state= state-out= backup= out= json-into= generate-config-out=",
    ),
    (Purpose::Escape, "migrate-state force-copy from-module="),
];

#[derive(Clone, Debug)]
struct Flag {
    name: String,
    value: Option<String>,
    purpose: Purpose,
    /// The flag as the user spelled it, since Terraform looks for some spellings before it parses.
    words: Vec<String>,
    /// The environment variable that it came from.
    variable: Option<String>,
}

/// The flags for each command of a step. They include those from `TF_CLI_ARGS_<command>` and
/// `TF_CLI_ARGS`, in the order in which Terraform would insert them.
#[derive(Debug)]
pub(crate) struct Arguments {
    pub operation: Operation,
    command: Vec<Flag>,
    init: Vec<Flag>,
    destroy: Vec<Flag>,
}

impl Operation {
    pub(super) fn name(self) -> &'static str {
        match self {
            Operation::Validate => "validate",
            Operation::Plan => "plan",
            Operation::Apply => "apply",
        }
    }
}

impl Arguments {
    /// Parses the arguments, and refuses any that could change the user's files or state or that
    /// cannot be honoured. `may_apply` is `--allow-apply`.
    pub(crate) fn read(
        words: &[String],
        init_words: &[String],
        may_apply: bool,
    ) -> Result<Arguments> {
        let (operation, words) = match words
            .split_first()
            .map(|(first, rest)| (first.as_str(), rest))
        {
            Some(("validate", rest)) => (Operation::Validate, rest),
            Some(("plan", rest)) => (Operation::Plan, rest),
            Some(("apply", rest)) if may_apply => (Operation::Apply, rest),
            Some(("apply", _)) => {
                bail!(
                    "applying creates real resources at every step; add --allow-apply if you mean that"
                )
            }
            Some((other, _)) if !other.starts_with('-') => bail!(
                "bisect runs plan, validate or apply, not `{other}`; give only Terraform's arguments, as in `-- plan -var x=1`"
            ),
            _ => (
                if may_apply {
                    Operation::Apply
                } else {
                    Operation::Plan
                },
                words,
            ),
        };
        let mut arguments = Arguments {
            operation,
            command: flags_of(operation.name(), words)?,
            init: flags_of("init", init_words)?,
            destroy: Vec::new(),
        };
        for flag in arguments.command.iter().chain(&arguments.init) {
            flag.check(operation)?;
        }
        if operation == Operation::Apply {
            arguments.destroy = from_environment("TF_CLI_ARGS_destroy")?;
            arguments.check_related_commands()?;
        }
        Ok(arguments)
    }

    /// The flags for `init`. They include the variables, which OpenTofu needs for module sources
    /// and state encryption.
    pub(super) fn for_init(&self) -> Vec<String> {
        [self.variables(), words(&self.init, |_| true)].concat()
    }

    /// The flags for an `init` whose backend has been overridden in the scratch copy.
    pub(super) fn for_init_without_backend(&self) -> Vec<String> {
        [
            self.variables(),
            words(&self.init, |purpose| purpose != Purpose::Backend),
        ]
        .concat()
    }

    pub(super) fn for_command(&self) -> Vec<String> {
        words(&self.command, |_| true)
    }

    /// The flags for the plan that is made before an apply, to check what it would do.
    pub(super) fn for_trial_plan(&self) -> Vec<String> {
        words(&self.command, |purpose| purpose != Purpose::Approval)
    }

    pub(super) fn for_destroy(&self) -> Vec<String> {
        let is_manner = |purpose| purpose == Purpose::Manner;
        [
            words(&self.command, is_manner),
            words(&self.destroy, is_manner),
            self.variables(),
        ]
        .concat()
    }

    pub(super) fn variables(&self) -> Vec<String> {
        words(&self.command, |purpose| purpose == Purpose::Variable)
    }

    pub(super) fn sets_backend(&self) -> bool {
        self.init
            .iter()
            .any(|flag| flag.purpose == Purpose::Backend)
    }

    /// The flags' values, any of which may name a file. `-var key=../id.pub` gives `../id.pub`.
    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        let values = self
            .command
            .iter()
            .chain(&self.init)
            .filter_map(|flag| flag.value.as_deref());
        values.filter_map(|value| value.rsplit('=').next())
    }

    /// Checks that a step's plan, apply and destroy all act on the same things. Someone who applies
    /// saved plans may choose the account with a variable in `TF_CLI_ARGS_plan`, which a direct
    /// apply would not get.
    fn check_related_commands(&self) -> Result<()> {
        let is_in_apply = |flag: &Flag| {
            self.command
                .iter()
                .any(|own| (&own.name, &own.value) == (&flag.name, &flag.value))
        };
        for flag in &self.destroy {
            flag.check(Operation::Apply)?;
            if flag.purpose == Purpose::Selection {
                bail!("{flag} would keep a step from destroying all that it made; leave it out");
            }
        }
        for flag in from_environment("TF_CLI_ARGS_plan")?
            .iter()
            .chain(&self.destroy)
        {
            if matches!(flag.purpose, Purpose::Variable | Purpose::Selection) && !is_in_apply(flag)
            {
                bail!(
                    "{flag} is not given to apply, and each step plans, applies and destroys alike; add it after `-- apply`"
                );
            }
        }
        Ok(())
    }
}

impl Flag {
    fn check(&self, operation: Operation) -> Result<()> {
        let applies = operation == Operation::Apply;
        let locks = self.name == "lock" && !matches!(self.value.as_deref(), Some("false" | "0"));
        match self.purpose {
            _ if locks => bail!("{self} could lock state outside the scratch copy; leave it out"),
            Purpose::Escape => {
                bail!("{self} could touch files or state outside the scratch copy; leave it out")
            }
            Purpose::Backend if applies => {
                bail!(
                    "{self} chooses the state, and an apply always uses the scratch copy's own; leave it out"
                )
            }
            Purpose::PlanOnly if applies => {
                bail!("{self} cannot be used with --allow-apply; leave it out")
            }
            // An unknown flag's value could be a path outside the scratch copy.
            Purpose::Unknown if applies || self.value.is_some() => {
                bail!("{self} is not a flag that bisect knows to be safe; leave it out")
            }
            _ => Ok(()),
        }
    }
}

/// Prints the flag without its value, which may be a secret.
impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "-{}", self.name)?;
        self.variable
            .iter()
            .try_for_each(|variable| write!(f, " in {variable}"))
    }
}

fn words(flags: &[Flag], is_wanted: impl Fn(Purpose) -> bool) -> Vec<String> {
    flags
        .iter()
        .filter(|flag| is_wanted(flag.purpose))
        .flat_map(|flag| flag.words.clone())
        .collect()
}

fn flags_of(command: &str, given: &[String]) -> Result<Vec<Flag>> {
    let own = from_environment(&format!("TF_CLI_ARGS_{command}"))?;
    Ok([own, from_environment("TF_CLI_ARGS")?, parse(given, None)?].concat())
}

fn from_environment(variable: &str) -> Result<Vec<Flag>> {
    let text = std::env::var_os(variable).unwrap_or_default();
    let words = text.to_str().and_then(shlex::split);
    parse(
        &words.with_context(|| format!("cannot split {variable} into words; check its quotes"))?,
        Some(variable),
    )
}

fn parse(words: &[String], variable: Option<&str>) -> Result<Vec<Flag>> {
    let (mut words, mut flags) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let Some(text) = word
            .strip_prefix("--")
            .or(word.strip_prefix('-'))
            .filter(|text| !text.is_empty())
        else {
            bail!(
                "{} holds a word that is no flag. A saved plan or a folder brings its own state; leave it out, or write a value as -flag=value",
                variable.unwrap_or("the command")
            );
        };
        let (name, value) = text
            .split_once('=')
            .map_or((text, None), |(name, value)| (name, Some(value)));
        let (purpose, takes_value) = look_up(name);
        let next = if takes_value && value.is_none() {
            Some(
                words
                    .next()
                    .with_context(|| format!("-{name} needs a value"))?,
            )
        } else {
            None
        };
        flags.push(Flag {
            name: name.to_owned(),
            value: value.map(str::to_owned).or(next.cloned()),
            purpose,
            words: std::iter::once(word).chain(next).cloned().collect(),
            variable: variable.map(str::to_owned),
        });
    }
    Ok(flags)
}

fn look_up(name: &str) -> (Purpose, bool) {
    let mut known = FLAGS
        .iter()
        .flat_map(|(purpose, names)| names.split(' ').map(move |name| (*purpose, name)));
    let found = known.find(|(_, known)| known.trim_end_matches('=') == name);
    found.map_or((Purpose::Unknown, false), |(purpose, known)| {
        (purpose, known.ends_with('='))
    })
}

//! Checks the arguments that `bisect` or `upgrade` is to pass to Terraform.
//!
//! Arguments come from the command line and from `TF_CLI_ARGS*`. A flag that could touch files or
//! state outside the scratch copy (the temporary copy of the configuration in which Terraform runs)
//! is refused. The rest are shared out among the commands of a step. A step is the trial of one
//! version: `init`, then the user's `Operation`, and after an apply the `destroy`.

use anyhow::{Context, Result, bail};

use crate::parse::terraform::flags::{self, Argument, Purpose};

/// The Terraform command whose logs the bisect compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Validate,
    Plan,
    Apply,
}

/// A flag that the user gave, and where.
#[derive(Clone, Debug)]
struct UserFlag {
    name: String,
    value: Option<String>,
    purpose: Purpose,
    /// False if the value turns a boolean flag off, as in `-lock=false`.
    is_on: bool,
    /// The flag as it was written. Terraform looks for some flags by their exact text before it
    /// parses the rest.
    words: Vec<String>,
    /// The environment variable that the flag came from. `None` is the command line.
    env_variable: Option<String>,
}

/// The flags for each command of a step. They include those from `TF_CLI_ARGS_<command>` and
/// `TF_CLI_ARGS`, in the order in which Terraform would insert them.
#[derive(Debug)]
pub(crate) struct Arguments {
    pub operation: Operation,
    /// The flags of `operation` itself.
    command: Vec<UserFlag>,
    init: Vec<UserFlag>,
    destroy: Vec<UserFlag>,
}

impl Operation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Operation::Validate => "validate",
            Operation::Plan => "plan",
            Operation::Apply => "apply",
        }
    }
}

impl Arguments {
    /// Parses the arguments, and refuses any that could change the user's files or state or that
    /// cannot be honoured. `words` are the arguments after `--`, `init_words` are those for `init`,
    /// and `may_apply` is `--allow-apply`.
    pub(crate) fn read(
        words: &[String],
        init_words: &[String],
        may_apply: bool,
    ) -> Result<Arguments> {
        let (operation, words) = split_operation(words, may_apply)?;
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

    /// The flags for `init`. They include the input variables, which OpenTofu needs for module
    /// sources and state encryption.
    pub(crate) fn for_init(&self) -> Vec<String> {
        [self.variables(), words(&self.init, |_| true)].concat()
    }

    /// The flags for an `init` whose backend has been overridden in the scratch copy.
    pub(crate) fn for_init_without_backend(&self) -> Vec<String> {
        [
            self.variables(),
            words(&self.init, |purpose| purpose != Purpose::Backend),
        ]
        .concat()
    }

    /// The flags for the operation itself.
    pub(crate) fn for_command(&self) -> Vec<String> {
        words(&self.command, |_| true)
    }

    /// The flags for the plan that is made before an apply, to check what the apply would do.
    /// `plan` takes no flag such as `-auto-approve`.
    pub(crate) fn for_trial_plan(&self) -> Vec<String> {
        words(&self.command, |purpose| purpose != Purpose::Approval)
    }

    /// The flags for the destroy after an apply. It gets no `-target` or the like, so that it
    /// destroys everything.
    pub(crate) fn for_destroy(&self) -> Vec<String> {
        // Flags such as `-parallelism`, which change only how a command runs or prints.
        let is_execution = |purpose| purpose == Purpose::Execution;
        [
            words(&self.command, is_execution),
            words(&self.destroy, is_execution),
            self.variables(),
        ]
        .concat()
    }

    /// The operation's flags that set input variables, such as `-var` and `-var-file`.
    pub(crate) fn variables(&self) -> Vec<String> {
        words(&self.command, |purpose| purpose == Purpose::Variable)
    }

    /// The command line's flags for `init` and for the operation, fit to print. In
    /// `-var pin=1234` or `-backend-config=token=x`, the value becomes `...`.
    pub(crate) fn without_secrets(&self) -> [Vec<String>; 2] {
        let printable =
            |flag: &UserFlag| match flag.value.as_deref().map(|it| (it, it.split_once('='))) {
                Some((_, Some((key, _)))) => format!("-{}={key}=...", flag.name),
                Some((value, None)) => format!("-{}={value}", flag.name),
                None => format!("-{}", flag.name),
            };
        [&self.init, &self.command].map(|flags| {
            let given = flags.iter().filter(|flag| flag.env_variable.is_none());
            given.map(printable).collect()
        })
    }

    pub(crate) fn sets_backend(&self) -> bool {
        self.init
            .iter()
            .any(|flag| flag.purpose == Purpose::Backend)
    }

    /// The flags' values, any of which may name a file. `-var key=../id.pub` gives `../id.pub`.
    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        let values = self
            .command
            .iter()
            .chain(&self.init)
            .filter_map(|flag| flag.value.as_deref());
        values.filter_map(|value| value.rsplit('=').next())
    }

    /// Checks that a step's plan, apply and destroy all act on the same things. A user who normally
    /// applies saved plans may choose the cloud account with a `-var` in `TF_CLI_ARGS_plan`. A step
    /// applies without a saved plan, so its apply would lack that variable.
    fn check_related_commands(&self) -> Result<()> {
        let is_in_apply = |flag: &UserFlag| {
            self.command
                .iter()
                .any(|given| given.name == flag.name && given.value == flag.value)
        };
        for flag in &self.destroy {
            flag.check(Operation::Apply)?;
            // Such as `-target`.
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
                    "{flag} is not given to apply, and each step plans, applies and destroys with the same flags; add it after `-- apply`"
                );
            }
        }
        Ok(())
    }
}

impl UserFlag {
    /// Fails if the flag is not safe to use in a bisect that runs `operation`.
    fn check(&self, operation: Operation) -> Result<()> {
        let applies = operation == Operation::Apply;
        if self.name == "lock" && self.is_on {
            bail!("{self} could lock state outside the scratch copy; leave it out");
        }
        match self.purpose {
            Purpose::OtherFiles => {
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
            // An unknown flag's value could be a path outside the scratch copy. An apply creates
            // real resources, so it takes no unknown flag at all.
            Purpose::Unknown if applies || self.value.is_some() => {
                bail!("{self} is not a flag that tflogdiff knows to be safe; leave it out")
            }
            _ => Ok(()),
        }
    }
}

/// Prints the flag without its value, which may be a secret.
impl std::fmt::Display for UserFlag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "-{}", self.name)?;
        match &self.env_variable {
            Some(variable) => write!(f, " in {variable}"),
            None => Ok(()),
        }
    }
}

/// Splits `plan -var x=1` into the operation and its flags. If no operation is named, it is `apply`
/// under `--allow-apply`, and otherwise `plan`.
fn split_operation(words: &[String], may_apply: bool) -> Result<(Operation, &[String])> {
    let (name, rest) = match words {
        [name, rest @ ..] if !name.starts_with('-') => (name.as_str(), rest),
        _ if may_apply => ("apply", words),
        _ => ("plan", words),
    };
    let operation = match name {
        "validate" => Operation::Validate,
        "plan" => Operation::Plan,
        "apply" if may_apply => Operation::Apply,
        "apply" => bail!(
            "applying creates real resources at every step; add --allow-apply if you mean that"
        ),
        other => bail!(
            "bisect runs plan, validate or apply, not `{other}`; give only Terraform's arguments, as in `-- plan -var x=1`"
        ),
    };
    Ok((operation, rest))
}

fn words(flags: &[UserFlag], is_wanted: impl Fn(Purpose) -> bool) -> Vec<String> {
    flags
        .iter()
        .filter(|flag| is_wanted(flag.purpose))
        .flat_map(|flag| flag.words.clone())
        .collect()
}

fn flags_of(command: &str, given: &[String]) -> Result<Vec<UserFlag>> {
    let mut flags = from_environment(&format!("TF_CLI_ARGS_{command}"))?;
    flags.extend(from_environment("TF_CLI_ARGS")?);
    let from_variable = None;
    flags.extend(only_flags(given, from_variable)?);
    Ok(flags)
}

fn from_environment(variable: &str) -> Result<Vec<UserFlag>> {
    let text = std::env::var_os(variable).unwrap_or_default();
    let words = text.to_str().and_then(shlex::split);
    let words =
        words.with_context(|| format!("cannot split {variable} into words; check its quotes"))?;
    only_flags(&words, Some(variable))
}

/// Parses `words`, and refuses any that is not a complete flag. `variable` is the environment
/// variable that they came from, if any.
fn only_flags(words: &[String], variable: Option<&str>) -> Result<Vec<UserFlag>> {
    let mut given = Vec::new();
    for argument in flags::parse(words) {
        let Argument::Flag(flag) = argument else {
            bail!(
                "{} holds a word that is no flag. A saved plan or a folder brings its own state; leave it out, or write a value as -flag=value",
                variable.unwrap_or("the command")
            );
        };
        if flag.takes_value && flag.value.is_none() {
            bail!("-{} needs a value", flag.name);
        }
        given.push(UserFlag {
            name: flag.name.to_owned(),
            value: flag.value.map(str::to_owned),
            purpose: flag.purpose,
            is_on: flag.is_on(),
            words: flag.as_written().map(str::to_owned).collect(),
            env_variable: variable.map(str::to_owned),
        });
    }
    Ok(given)
}

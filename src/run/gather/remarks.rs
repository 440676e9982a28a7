//! The facts that a single line states.

use foldhash::HashMap;

use super::Gatherer;
use crate::mask::Strength;
use crate::model::{Aspect, Content, Fact, Path, Subject, Value, Walk};
use crate::run::trace::Remark;
use crate::terraform::{Mark, Printed, RAN};

impl Gatherer<'_> {
    pub(super) fn remarks(&mut self) {
        let trace = self.trace;
        let mut provisioners: HashMap<_, usize> = HashMap::default();
        for remark in trace
            .remarks
            .iter()
            .filter(|remark| !trace.is_test() || remark.aspect == Aspect::Test)
        {
            let plain = || Value::String(self.normalizer.quote(&remark.value).into());
            let (mut path, printed) = (
                Path::as_logged(&remark.name),
                Printed::String(remark.value.as_str().into()),
            );
            let (walk, value) = match (remark.aspect, remark.vertex) {
                (Aspect::Test, _) if remark.value == RAN && trace.has(Mark::TestShown) => continue,
                // Any value on a command line may be a secret.
                (Aspect::Argument, _) => (
                    Walk::Setup,
                    self.masked(&printed, "secret", Strength::Configured),
                ),
                (Aspect::Setting, _) => (Walk::Setup, plain()),
                (Aspect::Provisioner, Some(id)) => {
                    let count = provisioners.entry(id).or_default();
                    path = path.index(std::mem::replace(count, *count + 1));
                    (
                        self.apply_walk(),
                        self.influenced(&printed, "", self.influences[trace.block_of(id)]),
                    )
                }
                (Aspect::IgnoredFailure, _) => (remark.walk, self.last_output(remark)),
                _ => (Walk::Plan, plain()),
            };
            let vertex = remark.vertex.map(|id| &self.addresses[id]);
            let subject = Subject::Path(Path::spelled(self.normalizer.quote(path.as_str())));
            self.items.add(
                vertex,
                remark.aspect,
                subject,
                Fact::new(Content::Value(value), walk, Some(remark.line)),
            );
        }
    }

    /// What a provisioner printed before it failed.
    fn last_output(&self, failure: &Remark) -> Value {
        let visit = failure
            .vertex
            .and_then(|id| self.trace.vertices[id].visit(failure.walk));
        let mut printed = visit
            .into_iter()
            .flat_map(|visit| &visit.steps)
            .filter(|step| step.level.is_none() && step.line < failure.line);
        let output = printed
            .next_back()
            .and_then(|step| self.trace.text(step.text).split_once("): "));
        output.map_or(Value::Uncertain, |(_, output)| {
            Value::String(self.normalizer.normalize(output, Strength::Line).into())
        })
    }
}

//! Makes one random change to a generated configuration, and records the block at which the report
//! must find it.

use fastrand::Rng;

use super::configuration::{Configuration, Instances};

pub struct Planted {
    pub what: &'static str,
    pub block: String,
    /// The name that `not_compared` uses for the kind of fact that shows this change.
    pub topic: &'static str,
    pub fails: bool,
}

/// Makes a random change. Returns `None` if the chosen change would not show in this run.
pub fn plant(
    configuration: &mut Configuration,
    rng: &mut Rng,
    has_state: bool,
    applies: bool,
) -> Option<Planted> {
    let index = rng.usize(..configuration.resources.len());
    let first = &configuration.resources[0];
    let first = (index > 0 && !first.is_in_module && !configuration.resources[index].is_in_module)
        .then(|| first.reference());
    let resource = &mut configuration.resources[index];
    let (block, is_plain) = (resource.block(), !resource.is_in_module);
    let planted = |what, block: &str, topic| {
        Some(Planted {
            what,
            block: block.to_owned(),
            topic,
            fails: false,
        })
    };
    let provisions = applies && !has_state && is_plain;
    match rng.u8(..16) {
        0..6 => {
            resource.input.edit(rng);
            planted("a value", &block, "attribute values")
        }
        6 | 7 => {
            match &mut resource.instances {
                Instances::One => return None,
                Instances::Count(count) => {
                    *count = if rng.bool() { *count + 1 } else { *count - 1 }
                }
                Instances::Each(keys) if keys.len() > 1 && rng.bool() => drop(keys.remove(0)),
                Instances::Each(keys) => keys.push("one more".to_owned()),
            }
            planted("an instance", &block, "resources")
        }
        8 if index > 1 || resource.link.is_none() => {
            resource.waits_for = Some(first?);
            planted("an edge", &block, "dependencies")
        }
        9 if provisions => {
            resource.command = Some("echo changed ${self.id}".to_owned());
            planted("a provisioner", &block, "provisioners")
        }
        10 if provisions => {
            resource.command = Some("echo Apply complete; exit 3".to_owned());
            Some(Planted {
                fails: true,
                ..planted("a failed provisioner", &block, "")?
            })
        }
        11 if is_plain => {
            resource.condition = false;
            Some(Planted {
                fails: true,
                ..planted("a failed condition", &block, "")?
            })
        }
        12 => {
            configuration.output.edit(rng);
            planted(
                "an output",
                "output.settings",
                if applies {
                    "outputs"
                } else {
                    "attribute values"
                },
            )
        }
        13 => {
            configuration.check_holds ^= true;
            planted("a check", "check.health", "warnings")
        }
        14 if configuration.import.is_some() => {
            configuration.import = Some("9f8e7d6c5b".to_owned());
            planted("an import", "terraform_data.adopted", "attribute values")
        }
        15 if has_state && is_plain && configuration.moved.is_none() => {
            let old = resource.reference();
            resource.name += "_new";
            let (new, block) = (resource.reference(), resource.block());
            // Move only a resource without a link. The link's module call or data source is named
            // after the resource, so it would be renamed too.
            resource
                .link
                .is_none()
                .then(|| configuration.moved = Some((old, new)))?;
            planted("a move", &block, "resources")
        }
        _ => None,
    }
}

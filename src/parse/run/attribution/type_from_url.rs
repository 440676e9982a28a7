//! Guesses the resource type of a REST call from its URL path, for providers that log no type.
//!
//! For example, `PUT /virtualNetworks/a/subnets/default` suggests a type that ends in `_subnet`.

use crate::model::text::{is_number, words};

/// The entries of `types` that best match the path in `operation`, which is a method and a path. A
/// REST path ends with the object's collection, then its name, then perhaps an action:
/// `/registries/a/listCredentials`.
pub(super) fn likely_types<'a>(operation: &str, types: &[&'a str]) -> Vec<&'a str> {
    let Some((method, path)) = operation.split_once(" /") else {
        return Vec::new();
    };
    // The last three segments, from the end. Google puts an action after a colon, which is dropped.
    let segments: Vec<_> = path
        .split(':')
        .next()
        .unwrap_or(path)
        .rsplit('/')
        .take(3)
        .collect();
    let is_action = |last: &&str| {
        matches!(*last, "status" | "scale")
            || ["set", "list", "get", "add", "remove"]
                .iter()
                .any(|verb| last.starts_with(verb))
    };
    let ends_in_action = segments.first().is_some_and(is_action);
    // Where the collection may be, counting segments from the end, the likeliest first. A POST goes
    // to the collection itself (0), and other methods to an object in it (1). An action after the
    // object puts the collection at 2, but what looks like an action may be the name of a
    // collection or an object, so the usual places are tried first.
    let places = match (method, ends_in_action) {
        ("POST", true) => &[0, 2][..],
        ("POST", false) => &[0],
        (_, true) => &[1, 0, 2],
        (_, false) => &[1, 0],
    };
    for stem in places
        .iter()
        .filter_map(|place| segments.get(*place))
        .map(|segment| singular(segment))
    {
        let best = types.iter().map(|name| fit(&stem, name)).max().unwrap_or(0);
        if best > 0 {
            return types
                .iter()
                .copied()
                .filter(|name| fit(&stem, name) == best)
                .collect();
        }
    }
    // No collection matched, perhaps because it is abbreviated. Fall back on any word that the type
    // shares with the path, such as the service's name.
    let in_path: Vec<_> = path.split(['/', ':']).map(singular).collect();
    let shared = |name: &str| {
        type_words(name)
            .iter()
            .filter(|word| in_path.iter().any(|segment| segment == *word))
            .count()
    };
    let best = types.iter().map(|name| shared(name)).max().unwrap_or(0);
    types
        .iter()
        .copied()
        .filter(|name| best > 0 && shared(name) == best)
        .collect()
}

/// A path segment in the singular and in lower case, without punctuation: `registry` for
/// `registries`, `ingress` for `ingresses`, `configmap` for `configMaps`.
fn singular(collection: &str) -> String {
    let word = words(collection).collect::<String>().to_ascii_lowercase();
    if let Some(stem) = word.strip_suffix("ies") {
        format!("{stem}y")
    } else if let Some(stem) = word.strip_suffix("sses") {
        format!("{stem}ss")
    } else {
        word.strip_suffix('s').unwrap_or(&word).to_owned()
    }
}

/// The words of a type without the provider or a version: `config` and `map` for
/// `kubernetes_config_map_v1`.
fn type_words(resource_type: &str) -> Vec<&str> {
    let is_version = |word: &&str| word.strip_prefix('v').is_some_and(is_number);
    // The first word is the provider's name.
    words(resource_type.trim_start_matches("data."))
        .skip(1)
        .filter(|word| !is_version(word))
        .collect()
}

/// Scores a type against `stem`, the singular name of a collection, or gives 0 for no match. The
/// more of the type's last words spell the name, the higher the score. Two or more words may also
/// spell only the start of the name, as `public_ip` does for `publicipaddress`.
fn fit(stem: &str, resource_type: &str) -> usize {
    let words = type_words(resource_type);
    let matches_stem = |count: &usize| {
        let ending = words[words.len() - count..].concat();
        ending == stem || (*count > 1 && stem.starts_with(&ending))
    };
    // Each matching word scores two. A match of all the words scores one more, which only breaks a
    // tie: `secrets` prefers `kubernetes_secret` to `kubernetes_external_secret`.
    (1..=words.len())
        .rev()
        .find(matches_stem)
        .map_or(0, |count| 2 * count + usize::from(count == words.len()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_suggests_the_type_that_is_named_like_its_last_collection() {
        let types = [
            "demo_virtual_network",
            "demo_subnet",
            "demo_config_map_v1",
            "demo_public_ip",
            "demo_container_registry",
        ];
        for (operation, likely) in [
            (
                "PUT /virtualNetworks/a/subnets/default",
                &["demo_subnet"][..],
            ),
            ("GET /virtualNetworks/subnet", &["demo_virtual_network"]),
            ("POST /namespaces/a/configmaps", &["demo_config_map_v1"]),
            ("PUT /publicIPAddresses/a", &["demo_public_ip"]),
            (
                "POST /registries/a/listCredentials",
                &["demo_container_registry"],
            ),
            ("POST /virtualNetworks/a/peerings", &[]),
            ("POST /container/v1/r", &["demo_container_registry"]),
            ("CreateSubnet", &[]),
        ] {
            assert_eq!(
                super::likely_types(operation, &types),
                likely,
                "{operation}"
            );
        }
    }
}

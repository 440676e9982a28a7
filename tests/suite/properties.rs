//! Property tests with `proptest` and a fixed seed. They generate the logs of random applies, and
//! check that the order of parallel lines never matters and that one change is always found. One
//! test damages real logs at random and checks that nothing panics.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tflogdiff::{Format, Log, Options, Verdict};

use crate::common::Folder;
use crate::logs::{self, TIME};

#[derive(Clone, Debug)]
struct Resource {
    size: u16,
    port: u16,
    depends_on_first: bool,
    is_replaced: bool,
    fails: bool,
}

fn resources() -> impl Strategy<Value = Vec<Resource>> {
    let resource = (1..999_u16, 1..9999_u16, any::<bool>(), any::<bool>());
    let resource = resource.prop_map(|(size, port, depends_on_first, is_replaced)| Resource {
        size,
        port,
        depends_on_first,
        is_replaced,
        fails: false,
    });
    prop::collection::vec(resource, 2..7)
}

/// The log of an apply of the resources. The seed decides the order of parallel lines and of
/// fields, and every generated id.
fn log(resources: &[Resource], seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut graph, mut plan, mut work) = (Vec::new(), String::new(), Vec::new());
    for (index, resource) in resources.iter().enumerate() {
        let (vertex, id, rpc) = (
            format!("demo_type{index}.r"),
            format!("t-{:016x}", random.u64(..) | 1 << 63),
            random.u64(..),
        );
        let target = if resource.depends_on_first && index > 0 {
            "demo_type0.r (expand)"
        } else {
            ""
        };
        graph.push(format!(
            "{TIME} [DEBUG] ReferenceTransformer: \"{vertex} (expand)\" references: [{target}]\n"
        ));
        let (heading, sign) = if resource.is_replaced {
            ("must be replaced", "-/+")
        } else {
            ("will be created", "  +")
        };
        plan += &format!(
            "  # {vertex} {heading}\n{sign} resource \"demo_type{index}\" \"r\" {{\n      + size = {}\n    }}\n",
            resource.size
        );
        let mut record = |message: &str, own: String| {
            let mut fields = [
                own,
                format!("tf_req_id={rpc}"),
                format!("tf_resource_type=demo_type{index}"),
                "rpc.method=Make".to_owned(),
                "http.method=POST".to_owned(),
            ];
            random.shuffle(&mut fields);
            format!(
                "{TIME} [DEBUG] provider.terraform-provider-aws_v1.0.0: {message}: {} timestamp={TIME}\n",
                fields.join(" ")
            )
        };
        work.push(vec![
            if resource.fails {
                format!("{TIME} [ERROR] vertex \"{vertex}\" error: no room\n")
            } else {
                format!("{vertex}: Creation complete after 0s [id={id}]\n")
            },
            record("HTTP Response Received", "http.status_code=200".to_owned()),
            record(
                "HTTP Request Sent",
                format!("http.request.body=Port={}", resource.port),
            ),
            format!("{vertex}: Creating...\n"),
        ]);
    }
    random.shuffle(&mut graph);
    let mut text = format!(
        "{TIME} [INFO]  Terraform version: 1.9.8\n{TIME} [INFO]  CLI args: []string{{\"terraform\", \"apply\"}}\n"
    );
    text += &format!(
        "{TIME} [DEBUG] Building and walking plan graph\n{}{TIME} [DEBUG] Starting graph walk: walkPlan\n",
        graph.concat()
    );
    text += &format!(
        "Terraform will perform the following actions:\n{plan}Plan: 1 to add, 0 to change, 0 to destroy.\n{TIME} [DEBUG] Starting graph walk: walkApply\n"
    );
    while !work.is_empty() {
        let next = random.usize(..work.len());
        text.extend(work[next].pop());
        work.retain(|lines| !lines.is_empty());
    }
    text + if resources.iter().any(|resource| resource.fails) {
        ""
    } else {
        "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.\n"
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn log_is_same_as_itself_and_as_a_rerun_in_another_order(resources in resources(), seeds in any::<[u64; 2]>()) {
        let [first, second] = seeds.map(|seed| logs::read(log(&resources, seed)));
        for other in [&first, &second] {
            let report = Options::default().strict().compare(&first, other).unwrap();
            prop_assert_eq!(report.verdict(), Verdict::Same, "{}", report);
        }
        prop_assert_eq!(first.snapshot(), second.snapshot());
    }

    #[test]
    fn normalize_output_ignores_line_order_and_shows_a_changed_request(resources in resources(), seeds in any::<[u64; 2]>()) {
        let folder = Folder::with(&[("a.log", &log(&resources, seeds[0])), ("b.log", &log(&resources, seeds[1]))]);
        let once = folder.run("normalize a.log").is(0, &["demo_type1.r"]).stdout;
        prop_assert_eq!(&folder.run("normalize b.log").stdout, &once);
        let mut changed = resources.clone();
        changed[1].port += 1;
        folder.write("c.log", log(&changed, seeds[0]));
        prop_assert_ne!(&folder.run("normalize c.log").is(0, &[]).stdout, &once);
    }

    #[test]
    fn change_to_one_resource_is_reported_at_that_resource(good in resources(), seeds in any::<[u64; 2]>(), which in any::<prop::sample::Index>(), what in 0..5) {
        let (mut bad, index) = (good.clone(), 1 + which.index(good.len() - 1));
        match what {
            0 => bad[index].size += 1,
            1 => bad[index].port += 1,
            2 => bad[index].depends_on_first ^= true,
            3 => bad[index].is_replaced ^= true,
            _ => bad[index].fails = true,
        }
        let report = tflogdiff::compare(&logs::read(log(&good, seeds[0])), &logs::read(log(&bad, seeds[1]))).unwrap();
        prop_assert_eq!(report.vertex().map(str::to_owned), Some(format!("demo_type{index}.r")), "{}", report);
    }

    #[test]
    fn randomly_damaged_log_causes_no_panic(seed in any::<u64>()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let whole = logs::text(["legacy-openstack-crash-0.8.4", "cloud-panic-create-subnet-aws5"][random.usize(..2)], "bad");
        let mut bytes = whole.clone().into_bytes();
        for _ in 0..200 {
            let (from, to) = (random.usize(..bytes.len() - 90), random.usize(..bytes.len() - 90));
            bytes.splice(to..to + random.usize(..90), [&bytes[from..from + random.usize(..90)], "é│".as_bytes()].concat());
        }
        if let Ok(report) = Log::read("damaged", bytes.as_slice()).and_then(|damaged| tflogdiff::compare(&logs::read(&whole), &damaged)) {
            prop_assert!(report.render(Format::Html).ends_with("</html>"));
        }
    }
}

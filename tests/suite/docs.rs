//! Runs every `console` example in `README.md` and `docs/`, and checks that the command prints what
//! the page shows.

use crate::common::{command, finish, root};

#[test]
fn console_examples_in_the_docs_match_the_real_output() {
    let pages = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root().join("README.md")]);
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let (text, mut folder) = (std::fs::read_to_string(&page).unwrap(), root().to_owned());
        for block in text
            .split("```console\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
        {
            for (line, expected) in format!("\n{block}")
                .split("\n$ ")
                .skip(1)
                .map(|example| example.split_once('\n').unwrap_or((example, "")))
            {
                match shlex::split(line).unwrap().as_slice() {
                    [cd, to] if cd == "cd" => folder = root().join(to),
                    [program, arguments @ ..] if program == "tflogdiff" => {
                        let output = finish(&mut command(&folder, arguments));
                        let said = output.stderr + &output.stdout;
                        // If the example ends in `...`, only the output before that must match.
                        let is_true = expected
                            .trim_end()
                            .strip_suffix("...")
                            .map_or(said.trim_end() == expected.trim_end(), |start| {
                                said.starts_with(start)
                            });
                        assert!(is_true, "{}: `{line}` prints:\n{said}", page.display());
                        checked += 1;
                    }
                    _ => panic!("{}: cannot run `{line}`", page.display()),
                }
            }
        }
    }
    assert!(checked >= 4);
}

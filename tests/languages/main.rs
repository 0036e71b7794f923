//! The four SDKs, through `sluicegate new`, `build` and `test`, in folders outside the repository.

mod authoring;
mod conformance;
mod guides;
#[path = "../e2e/support/mod.rs"]
#[expect(dead_code, reason = "the other tests use the rest")]
mod support;
mod tutorial;

use support::services::available;

fn has_toolchain(language: &str) -> bool {
    match language {
        "python" => available("the Python SDK's tests", "python3 -c 'import venv, ensurepip'"),
        "js" => available("the JavaScript SDK's tests", "command -v npm"),
        "c" => available("the C SDK's tests", "test -n \"$WASI_SDK_PATH\" || command -v wasm-ld-19"),
        _ => true,
    }
}

macro_rules! for_each_language {
    ($($language:ident),*) => {$(
        mod $language {
            const LANGUAGE: &str = stringify!($language);

            #[test]
            fn the_sample_in_its_guide_works() {
                super::has_toolchain(LANGUAGE).then(|| super::guides::sample(LANGUAGE));
            }

            #[test]
            fn a_new_activity_builds_passes_its_test_and_runs() {
                super::has_toolchain(LANGUAGE).then(|| super::authoring::new_activity(LANGUAGE));
            }

            #[test]
            fn a_new_agent_builds_passes_its_test_and_follows_a_feed() {
                super::has_toolchain(LANGUAGE).then(|| super::authoring::new_agent(LANGUAGE));
            }

            #[test]
            fn the_sdk_conforms() {
                super::has_toolchain(LANGUAGE).then(|| super::conformance::check(LANGUAGE));
            }
        }
    )*};
}

for_each_language!(rust, python, js, c);

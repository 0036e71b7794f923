//! The four SDKs, through `sluicegate new`, `build` and `test`, in folders outside the repository.

mod authoring;
mod conformance;
mod guides;
#[path = "../e2e/support/mod.rs"]
#[expect(dead_code, reason = "the other tests use the rest")]
mod support;
mod tutorial;

/// How long a test waits for one thing before it fails. These tests wait for toolchains to be
/// installed, for builds, and for whole interpreters to be compiled.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(600);

/// Makes a module of the tests that every SDK must pass. Its attributes go on each of them.
macro_rules! test_language {
    ($(#[$needs:meta])* $language:ident) => {
        mod $language {
            const LANGUAGE: &str = stringify!($language);

            #[test]
            $(#[$needs])*
            fn the_sample_in_its_guide_works() {
                crate::guides::sample(LANGUAGE);
            }

            #[test]
            $(#[$needs])*
            fn a_new_activity_builds_passes_its_test_and_runs() {
                crate::authoring::new_activity(LANGUAGE);
            }

            #[test]
            $(#[$needs])*
            fn a_new_agent_builds_passes_its_test_and_follows_a_feed() {
                crate::authoring::new_agent(LANGUAGE);
            }

            #[test]
            $(#[$needs])*
            fn the_sdk_conforms() {
                crate::conformance::check(LANGUAGE);
            }
        }
    };
}

test_language! { rust }
test_language! { #[ignore = "needs Python"] python }
test_language! { #[ignore = "needs Node.js"] js }
test_language! { #[ignore = "needs Clang"] c }

//! Writes a batch that breaks the contract, ignores the error, and returns success.

use test_guests::*;

fn run(how: &str, _: Vec<Input>, outputs: Vec<Output>) -> Result<(), ActivityError> {
    let begin = |after, label| Mark { after, marker: Marker::ListBegin, label };
    let (data, ends, marks) = match how {
        "past-data" => (vec![b'a'], vec![2], vec![]),
        "short" => (vec![b'a'; 2], vec![1], vec![]),
        "no-ends" => (vec![b'a'], vec![], vec![]),
        "backwards" => (vec![b'a'; 3], vec![2, 1, 3], vec![]),
        "mark-past-end" => (vec![], vec![], vec![begin(1, None)]),
        "marks-unsorted" => (vec![b'a'], vec![1], vec![begin(1, None), begin(0, None)]),
        "not-utf8" => (vec![0xff], vec![1], vec![]),
        "split-character" => ("é".into(), vec![1, 2], vec![]),
        "long-label" => (vec![], vec![], vec![begin(0, Some("x".repeat(5000)))]),
        "deep" => (vec![], vec![], vec![begin(0, None); 300]),
        "huge" => (vec![b'a'; 33 << 20], vec![33 << 20], vec![]),
        "vast" => (vec![b'a'; 100 << 20], vec![100 << 20], vec![]),
        _ => {
            outputs[0].pipe.finish().unwrap();
            (vec![b'a'], vec![1], vec![])
        }
    };
    let answer = outputs[0].pipe.write(&Batch { data, ends, marks });
    eprintln!("told io: {}", matches!(answer, Err(PipeError::Io(_))));
    Ok(())
}

raw_activity!(description(&[], &["output"]), run);

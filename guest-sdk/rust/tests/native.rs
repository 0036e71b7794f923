//! The SDK as an author meets it under `cargo test`.

use std::io::{Read, Write};

use sluicegate_sdk::serde::{Deserialize, Serialize};
use sluicegate_sdk::{Blame, ErrorKind, Input, Item, Json, Output, Result, Value, context, in_step, testing};

#[derive(Deserialize, Serialize)]
#[serde(crate = "sluicegate_sdk::serde")]
struct Order {
    amount: u32,
}

fn double(mut input: Input<Json<Order>>, mut output: Output<Json<Order>>) -> Result {
    while let Some(order) = input.read()? {
        output.write(&Order { amount: order.amount * 2 })?;
    }
    Ok(())
}

fn begin<T>(label: &str) -> Item<T> {
    Item::ListBegin(Some(label.to_owned()))
}

#[test]
fn typed_records_keep_their_lists_and_a_misfit_names_its_place() {
    let (output, written) = testing::output();
    double(
        testing::input_with_lists([begin("a.json"), Item::Block(r#"{"amount":2}"#), Item::ListEnd]),
        output,
    )
    .unwrap();
    assert_eq!(written.items(), [begin("a.json"), Item::Block(r#"{"amount":4}"#.to_owned()), Item::ListEnd]);

    let items = [begin("b.json"), Item::Block(r#"{"amount":2}"#), Item::Block("{}")];
    let error = double(testing::input_with_lists(items), testing::output().0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::User);
    assert!(error.message().starts_with("record 2 of b.json: missing field `amount`"), "{error}");
}

#[test]
fn pipe_errors_keep_their_kind_even_through_other_libraries() {
    assert_eq!(
        double(testing::input([r#"{"amount":2}"#]), testing::closed_output()).unwrap_err().kind(),
        ErrorKind::Closed
    );
    let copy = |mut input: Input<[u8]>| std::io::copy(&mut input, &mut std::io::sink()).or_user("bad-file");
    assert_eq!(copy(testing::terminated_input(["a"])).unwrap_err().kind(), ErrorKind::Terminated);
    assert_eq!("x".parse::<u8>().or_user("bad-count").unwrap_err().code(), "bad-count");
}

#[test]
fn bytes_read_the_same_however_they_are_cut() {
    for size in 1..8 {
        let (mut input, mut bytes) = (testing::input::<[u8]>(["ab", "", "cde", "", "f"]), Vec::new());
        while (&mut input).take(size).read_to_end(&mut bytes).unwrap() > 0 {}
        assert_eq!(bytes, b"abcdef");
    }
}

#[test]
fn each_stretch_is_decoded_afresh_and_stays_in_its_list() {
    let items =
        [begin("a"), Item::Block("x"), Item::Block("y"), Item::ListEnd, begin("empty"), Item::ListEnd];
    let (mut output, written) = testing::output::<[u8]>();
    let describe = |mut stretch: sluicegate_sdk::Stretch<'_>| {
        let text = std::io::read_to_string(&mut stretch)?;
        Ok(output.write_all(format!("{}={text}", stretch.source().unwrap()).as_bytes())?)
    };
    testing::input_with_lists::<[u8]>(items).for_each_stretch(describe).unwrap();
    let block = |text: &str| Item::Block(text.to_owned());
    assert_eq!(
        written.items(),
        [begin("a"), block("a=xy"), Item::ListEnd, begin("empty"), block("empty="), Item::ListEnd]
    );
}

#[test]
fn a_whole_list_can_be_looked_into_and_passed_on() {
    let items =
        [begin("outer"), Item::Block("a"), begin("inner"), Item::ListEnd, Item::Block("b"), Item::ListEnd];
    let (mut inputs, (mut output, written)) =
        (vec![testing::input_with_lists::<str>(items.clone())], testing::output());
    let Some(Value::List(list)) = in_step(&mut inputs).unwrap().unwrap().pop() else { panic!("not a list") };
    assert_eq!(list.items().collect::<Result<Vec<_>>>().unwrap(), items[1..5]);
    output.write_batch(&list.into_batch()).unwrap();
    assert_eq!((written.items().len(), written.blocks()), (6, vec!["a".to_owned(), "b".to_owned()]));
    assert!(in_step(&mut inputs).unwrap().is_none());
}

#[test]
fn the_rest_of_a_batch_can_be_passed_on_after_single_reads() {
    let (mut input, (mut output, written)) =
        (testing::input::<str>(["header", "a", "b"]), testing::output::<str>());
    assert_eq!(input.read().unwrap(), Some("header"));
    output.write("first").unwrap();
    output.write_batch(&input.read_batch().unwrap().unwrap()).unwrap();
    assert_eq!(written.blocks(), ["first", "a", "b"]);
}

#[test]
fn a_test_can_grant_a_secret() {
    assert_eq!(context::secret("TOKEN").unwrap_err().kind(), ErrorKind::User);
    testing::set_secret("TOKEN", "value");
    assert_eq!(context::secret("TOKEN").unwrap(), "value");
}

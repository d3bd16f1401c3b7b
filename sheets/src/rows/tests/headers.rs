use super::*;

#[test]
fn a_header_matches_without_punctuation_then_without_its_unit_and_then_cut() {
    let loaded = csv("Ref. #,Cost (in USD),Depth [mm],Mass (kg)\n1,2,3,4\n").load("ref cost depth mass mass_kg");
    loaded.is(&["1|2|3||4"], &["loose_header"; 4]);
    assert!(loaded.said().contains(r#""Cost (in USD)" was read as the column cost"#));
    let long = "How many of the households in this district have a garden of their own?";
    let name = "how_many_of_the_households_in_this_district_have_a_garden_of_th";
    csv(&format!("a,{long}\n1,2\n")).load(&format!("a {name}")).is(&["1|2"], &["loose_header"]);
}

#[test]
fn a_looser_step_needs_an_unfilled_column_and_a_single_candidate() {
    for headers in ["cost (old),x", "cost (EUR),cost (USD)"] {
        csv(&format!("a,{headers}\n1,2,3\n")).load("a cost").is(&["1|"], &["unknown_columns?"]);
    }
    csv("a,cost (EUR),cost\n1,2,3\n").load("a cost").is(&["1|3"], &["unknown_columns"]);
}

#[test]
fn two_header_rows_are_joined_only_where_that_finds_more_columns() {
    let grouped = csv("id,home,,work,\n,phone,fax,phone,fax\n1,2,3,4,5\n");
    grouped.load("id home_phone home_fax work_phone work_fax").is(&["1|2|3|4|5"], &["two_header_rows"]);
    csv("id,box,\n,length,depth\n1,2,3\n").load("id length depth").is(&["1|2|3"], &["two_header_rows"]);
    csv("id,kind\n1,depth\n").load("id depth").is(&["1|"], &["unknown_columns?"]);
}

#[test]
fn a_repeated_header_and_a_row_counter_are_passed_over_unless_their_letters_are_mapped() {
    let tags = csv(",a,tag,tag\n0,x,p,q\n1,y,r,s\n");
    tags.load("a n second").is(&["x||", "y||"], &["unknown_columns?", "row_counter"]);
    tags.with("a n second", json!({ "headers": { "A": "n", "C": "", "D": "second" } })).is(&["x|0|q", "y|1|s"], &[]);
    assert!(tags.refusal("a tag").sentence().english().contains("--header D="));
    assert_eq!(csv(",a,b\n1001,x,y\n").load("a b").rows, ["!no_header"]);
}

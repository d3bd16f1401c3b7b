//! How people in some countries type numbers, dates and truths.

use super::dice::Dice;
use super::table::Value;

#[derive(Clone, Copy)]
pub struct Locale {
    pub separator: &'static str,
    decimal: char,
    group: &'static str,
    /// With `#` for the digits.
    amount: &'static str,
    negative: &'static str,
    /// What stands for `00`.
    no_cents: &'static str,
    date: &'static str,
    time: &'static str,
    truths: [&'static str; 2],
}

const LOCALES: [Locale; 8] = {
    let plain = Locale::PLAIN;
    let european = Locale { separator: ";", decimal: ',', time: " %H:%M:%S", ..plain };
    [
        plain,
        Locale {
            group: ",",
            amount: "$#",
            negative: "(#)",
            date: "%-m/%-d/%Y",
            time: " %-I:%M:%S %p",
            truths: ["No", "Yes"],
            ..plain
        },
        Locale { group: ",", amount: "£#", date: "%d %b %Y", time: " %H:%M:%S", truths: ["N", "Y"], ..plain },
        Locale {
            group: ".",
            amount: "# €",
            negative: "#-",
            no_cents: "-",
            date: "%d.%m.%Y",
            truths: ["nein", "ja"],
            ..european
        },
        Locale { group: "\u{202f}", amount: "#\u{a0}€", date: "%d/%m/%Y", truths: ["FAUX", "VRAI"], ..european },
        Locale { group: "'", decimal: '.', amount: "CHF #", no_cents: "-", date: "%-d.%-m.%Y", ..european },
        Locale {
            group: ",", amount: "¥#", date: "%Y年%-m月%-d日", time: " %H:%M:%S", truths: ["否", "是"], ..plain
        },
        Locale {
            group: ",",
            amount: "#円",
            negative: "▲#",
            date: "%Y/%m/%d",
            time: " %H:%M:%S",
            truths: ["0", "1"],
            ..plain
        },
    ]
};

impl Locale {
    /// As programs write.
    pub const PLAIN: Self = Self {
        separator: ",",
        decimal: '.',
        group: "",
        amount: "#",
        negative: "-#",
        no_cents: "00",
        date: "%Y-%m-%d",
        time: "T%H:%M:%S",
        truths: ["false", "true"],
    };

    /// One of the locales, with some of its habits.
    pub fn new(dice: &mut Dice) -> Self {
        let own = dice.pick(&LOCALES);
        Self {
            group: dice.pick(&["", own.group]),
            amount: dice.pick(&["#", "#", own.amount]),
            negative: dice.pick(&["-#", "-#", own.negative]),
            no_cents: dice.pick(&["00", own.no_cents]),
            ..own
        }
    }

    pub fn has_unordered_dates(&self) -> bool {
        self.date.ends_with("%Y") && !self.date.contains("%b")
    }

    pub fn groups_by_mark(&self) -> bool {
        matches!(self.group, "," | ".")
    }

    /// `1.234` is a decimal to any program, unless semicolons show where its file was saved.
    pub fn needs_own_separator(&self) -> bool {
        self.group == "."
    }

    pub fn spell(&self, value: &Value) -> String {
        match value {
            Value::Empty => String::new(),
            Value::Text(text) | Value::Digits(text) => text.clone(),
            Value::Id(id) => id.to_string(),
            Value::Count(count) => self.grouped(*count),
            Value::Cents(cents) => {
                let (whole, fraction) = (self.grouped(cents.abs() / 100), format!("{:02}", cents.abs() % 100));
                let fraction = if fraction == "00" && *cents > 0 { self.no_cents } else { &fraction };
                let number = format!("{whole}{}{fraction}", self.decimal);
                self.amount.replace('#', &if *cents < 0 { self.negative.replace('#', &number) } else { number })
            }
            Value::Day(day) => day.format(self.date).to_string(),
            Value::Moment(moment) => moment.format(&[self.date, self.time].concat()).to_string(),
            Value::Flag(flag) => self.truths[usize::from(*flag)].into(),
        }
    }

    fn grouped(&self, whole: i64) -> String {
        if whole < 1000 {
            whole.to_string()
        } else {
            format!("{}{}{:03}", self.grouped(whole / 1000), self.group, whole % 1000)
        }
    }
}

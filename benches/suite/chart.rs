//! Draws tables as panels of horizontal bars, each on a linear scale from zero.

use crate::report::{Table, figure};

const WIDTH: usize = 720;
const LABELS: usize = 200;
const LONGEST_BAR: f64 = 420.0;
const LINE: usize = 24;

pub fn draw(tables: &[Table], caption: &str) -> String {
    let (mut body, mut y) = (String::new(), 0);
    for table in tables.iter().filter(|table| table.charted) {
        y += LINE + 8;
        body += &text(
            16,
            y,
            r#"font-weight="bold""#,
            &format!("{}: {}", table.title, table.columns[1]),
        );
        let largest = table.rows.iter().map(|(_, figures)| figures[0]).fold(0.0, f64::max);
        for (name, figures) in &table.rows {
            y += LINE;
            let length = (figures[0] / largest * LONGEST_BAR).max(1.0) as usize;
            let colour = if name.starts_with("official") { "#8c959f" } else { "#1f6feb" };
            body += &text(LABELS - 8, y, r#"text-anchor="end""#, name);
            body += &format!(
                "<rect x=\"{LABELS}\" y=\"{}\" width=\"{length}\" height=\"16\" fill=\"{colour}\"/>\n",
                y - 13
            );
            body += &text(LABELS + length + 6, y, "", &figure(figures[0]));
        }
        y += 8;
    }
    body += &text(16, y + LINE, r##"font-size="11" fill="#57606a""##, caption);
    let height = y + 2 * LINE;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\">\n<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn text(x: usize, y: usize, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\" {attributes}>{content}</text>\n")
}

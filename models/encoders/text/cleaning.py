"""Takes out of a text what is not its content: mail's wrapping, HTML and addresses."""

import html

import polars as pl

# Two header lines before the first empty line, one of which only mail has.
_IS_MAIL = r"^(?:[^\n]+\n)*?(?:From|Subject|To|Date): [^\n]*\n(?:[^\n]+\n)*?[\w-]+: "
_IS_HTML = r"(?i)</(?:p|div|a|span|li|td|b|i|em|strong|h\d|body)>|<br\s*/?>"
# These two do what scikit-learn's loader of 20 Newsgroups does. The footer is the last paragraph.
_QUOTED = r"(?m)^(?:In article|Quoted from|[|>]).*|^.*(?:writes in|writes:|wrote:|says:|said:).*"
_FOOTER = r"\n[^\S\n]*-*[^\S\n]*(?:\n[^\n]*(?:[^\s-]|-[^\S\n]+-)[^\n]*)*\s*\z"
_REPLIED_TO = (
    r"(?m)^(?:In article <|Quoted from|[|>]).*|^.*(?:writes in <.*|writes:|wrote:)[^\S\n]*$"
)
_SIGNATURE = r"\n[-_=*~]{2,}[^\S\n]*(?:\n[^\n]*){1,12}\s*\z"
_FORWARDED = r"(?s)\n-+ ?(?:Original|Forwarded) [Mm]essage.*"
_ADDRESS = r"(?:https?://|www\.)[!-~]+|[0-9A-Za-z_.+-]+@[0-9A-Za-z_.-]+"


def wrappings(texts: pl.Series) -> list[str]:
    """Which of "mail" and "html" a good part of the texts have."""
    texts = texts.drop_nulls().str.replace_all("\r", "", literal=True)
    found = {
        "mail": texts.str.contains(_IS_MAIL) | texts.str.contains(r"wrote:\s*\n>"),
        "html": texts.str.contains(_IS_HTML),
    }
    return [name for name, has in found.items() if has.sum() > 0.2 * len(texts)]


def clean(texts: pl.Series, strip: list[str], is_classic: bool) -> pl.Series:
    texts = texts.fill_null("") if texts.has_nulls() else texts
    if "html" in strip:
        texts = texts.str.replace_all(
            r"(?is)<(?:script|style)\b.*?</(?:script|style)>|<!--.*?-->", " "
        )
        texts = texts.str.replace_all(r"</?[A-Za-z!][^<>]*>", " ")
        texts = pl.Series([html.unescape(text) for text in texts], dtype=pl.String)
    if "mail" in strip:
        texts = texts.str.replace_all("\r\n", "\n", literal=True)
        is_mail = texts.str.contains(_IS_MAIL)
        body = texts.str.splitn("\n\n", 2).struct[1]
        body = body.fill_null("") if is_classic else body
        texts = body.zip_with(is_mail & body.is_not_null(), texts)
        if is_classic:
            texts = texts.str.strip_chars().str.replace(_FOOTER, "")
        else:
            texts = texts.str.replace(_FORWARDED, "").str.replace(_SIGNATURE, "")
        texts = texts.str.replace_all(_QUOTED if is_classic else _REPLIED_TO, "")
    return texts if is_classic else texts.str.replace_all(_ADDRESS, ".")

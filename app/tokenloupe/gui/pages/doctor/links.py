"""Where Doctor's tokens and samples lead."""

from tokenloupe.checks.evidence import Split, Token
from tokenloupe.gui.session import Session


def show_token(session: Session, token: Token) -> None:
    """Its row in the side panel, or the token itself if it has no row."""
    model = session.model_summary
    if model and 0 <= token.id < model.rows:
        session.select_row(token.id)
    else:
        session.look_up(token.label)


def show_on_compare(session: Session, split: Split) -> None:
    session.open("a", split.a)
    if split.b_through_transformers:
        session.open("b", split.b, "transformers")
    elif split.b != split.a:
        session.open("b", split.b)
    session.open_on_compare(split.text)

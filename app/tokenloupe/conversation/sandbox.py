"""Running a chat template as transformers runs it, but with limits on time and size."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sized
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache, wraps
from types import FrameType
from typing import Any, ClassVar, NamedTuple, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokenloupe.core.limits import MAX_COMPARE_BYTES, MAX_TEMPLATE_EXTRA_CHARS, MAX_TEMPLATE_SECONDS

Span = tuple[int, int]

_MAX_VALUE_LENGTH = MAX_COMPARE_BYTES + MAX_TEMPLATE_EXTRA_CHARS
_TOO_LARGE = "it builds too much text"
_mark_generated: ContextVar[Callable[[int], None]] = ContextVar("mark_generated")


class Rendering(NamedTuple):
    text: str
    generated: list[Span]  # what `{% generation %}` blocks wrote: transformers' assistant mask


def run_template(source: str, variables: Mapping[str, Any], most_chars: int) -> Rendering:
    parts: list[str] = []
    generated: list[Span] = []
    length = 0
    _mark_generated.set(lambda size: generated.append((length, length + size)))
    stream, previous_tracer = _compile(source).generate(variables), sys.gettrace()
    sys.settrace(_deadline_tracer(time.thread_time() + MAX_TEMPLATE_SECONDS))
    try:
        for part in stream:
            parts.append(part)
            length += len(part)
            if length > most_chars:
                raise TemplateError(_TOO_LARGE)
    finally:
        sys.settrace(previous_tracer)
    return Rendering("".join(parts), generated)


def _deadline_tracer(deadline: float) -> Callable[[FrameType, str, Any], Any]:
    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename != "<template>":
            return None
        if time.thread_time() > deadline:
            raise TemplateError(f"it ran for more than {MAX_TEMPLATE_SECONDS:g} seconds")
        return trace

    return trace


def _limited(value: Any) -> Any:
    too_long = isinstance(value, str | list | tuple) and len(value) > _MAX_VALUE_LENGTH
    if too_long or (isinstance(value, int) and value.bit_length() > 4096):
        raise TemplateError(_TOO_LARGE)
    return value


def _call_limited(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    # A width, as in `center(10**9)`, is allocated before the result could be checked.
    if any(isinstance(value, int) and value > _MAX_VALUE_LENGTH for value in (*args[1:], *kwargs.values())):
        raise TemplateError(_TOO_LARGE)
    return _limited(function(*args, **kwargs))


def _limited_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *args, **kwargs: _call_limited(function, *args, **kwargs))


class _LimitedConcat(CodeGenerator):
    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("environment.limited(")
        super().visit_Concat(node, frame)
        self.write(")")


class _Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _LimitedConcat
    intercepted_binops = frozenset({"+", "*", "**"})
    limited = staticmethod(_limited)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(right, int) and right > 4096:
            raise TemplateError(_TOO_LARGE)
        for sequence, times in ((left, right), (right, left)) if operator == "*" else ():
            if (
                isinstance(sequence, Sized)
                and isinstance(times, int)
                and len(sequence) * times > _MAX_VALUE_LENGTH
            ):
                raise TemplateError(_TOO_LARGE)
        return _limited(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return _call_limited(super().call, context, function, *args, **kwargs)


class _GenerationTag(Extension):
    """transformers marks the assistant's part with `{% generation %}`; the text is unchanged."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("write"), [], [], body, lineno=line)

    def write(self, caller: Callable[[], str]) -> str:
        text = caller()
        _mark_generated.get()(len(text))
        return text


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@lru_cache(maxsize=16)
def _compile(source: str) -> Template:
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag])
    filters: dict[str, Any] = {**sandbox.filters, "tojson": _to_json}
    sandbox.filters.update({name: _limited_filter(function) for name, function in filters.items()})
    sandbox.globals.update(
        raise_exception=_raise_exception, strftime_now=lambda form: datetime.now().strftime(form)
    )
    del sandbox.globals["lipsum"]
    template = sandbox.from_string(source)
    template.globals = dict(template.globals)  # every rendering copies them, and a ChainMap is slow
    return template

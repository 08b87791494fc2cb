"""Text to statements, by the reference lexer and parser of OpenQASM 3. Each gets its `site`.

Version 2 goes through the same grammar, once the tokens that differ have been given other types.
"""

import re
from collections import deque
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode, Token
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from antlr4.error.ErrorStrategy import BailErrorStrategy
from openqasm3 import ast
from openqasm3 import parser as reference

from peval.core.errors import PevalError, Site
from peval.qasm_reader.errors import invalid, too_large
from peval.qasm_reader.limits import MOST_NESTED

_Lexer: Any = reference.qasm3Lexer
_OPENING = {_Lexer.LPAREN, _Lexer.LBRACKET, _Lexer.LBRACE}
_CLOSING = {_Lexer.RPAREN, _Lexer.RBRACKET, _Lexer.RBRACE}
_BEFORE_OPERANDS = {
    getattr(_Lexer, name)
    for name in ("LPAREN", "COMMA", "EQUALS", "PLUS", "MINUS", "ASTERISK", "SLASH", "CARET")
}
_NUMBERS = (_Lexer.DecimalIntegerLiteral, _Lexer.FloatLiteral)
_ASSIGNMENTS = (_Lexer.EQUALS, _Lexer.CompoundAssignmentOperator)
_VERSIONS = {(2,): 2, (2, 0): 2, (3,): 3, (3, 0): 3, (3, 1): 3}
_KEYWORDS_OF_2 = frozenset(
    {"OPENQASM", "include", "qreg", "creg", "gate", "if", "measure", "reset", "barrier"}
)
_INCLUDES_QELIB = re.compile(r'^\s*include\s*"qelib1\.inc"', re.MULTILINE)
_INTEGERS = re.compile(r"\{[-\d,]+\}")
_LONGEST_SHOWN = 40

READ_AS_2 = "The file is read as OpenQASM 2. For version 3, start it with `OPENQASM 3.0;`."


def parse_program(text: str, file: str) -> tuple[int, list[Any]]:
    """A program's version and statements."""
    text = _tidy(text)
    if (declared := reference.parse_version(text)) is not None:
        if declared not in _VERSIONS:
            line = text.count("\n", 0, text.find("OPENQASM")) + 1
            message = f"OpenQASM {'.'.join(map(str, declared))} is not a version that peval reads."
            raise invalid(message, "Versions 2.0, 3.0 and 3.1 are.", Site(file, line))
        return _VERSIONS[declared], parse(text, file, _VERSIONS[declared])
    if not _INCLUDES_QELIB.search(text):
        return 3, parse(text, file, 3)
    try:
        return 2, parse(text, file, 2)
    except PevalError as as_two:
        try:
            return 3, parse(text, file, 3)
        except PevalError as as_three:  # The reading that gets further is the one that was meant.
            raise max(as_two, as_three, key=lambda error: error.site or ()) from None


def _tidy(text: str) -> str:
    """The text without a byte-order mark, and with the one line ending that the lexer counts."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str, file: str, version: int) -> list[Any]:
    """The statements of one file."""
    lexer = (_Version2Lexer if version == 2 else _BoundedLexer)(_tidy(text), file)
    tokens = CommonTokenStream(lexer)
    parser = reference.qasm3Parser(tokens)
    parser.removeErrorListeners()
    parser._errHandler = BailErrorStrategy()
    visitor, statements, line = _Visitor(lexer), [], 1
    try:
        if tokens.LA(1) == _Lexer.OPENQASM:
            parser.version()
        # One at a time, since a whole file's parse tree takes many times the memory of its AST.
        with visitor._push_context(None):
            while tokens.LA(1) != Token.EOF:
                if tokens.LA(1) == _Lexer.SEMICOLON:  # As after a gate's `}`, which Qiskit allows.
                    tokens.consume()
                    continue
                line = tokens.LT(1).line
                statements.append(visitor.visit(_statement(parser, tokens)))
    except ParseCancellationException as error:
        raise _syntax_error(error.args[0], parser, file, version) from None
    except reference.QASM3ParsingError as error:
        message = re.sub(r"^L\d+(:C\d+)?: |, but received .*", "", str(error))
        site = Site(file, getattr(error, "line", None) or line)
        raise invalid(f"{message[:1].upper()}{message[1:]}.", site=site) from None
    except RecursionError:
        message = "A statement is too long a chain of operators or branches."
        raise too_large(message, "Split it into several.", Site(file, line)) from None
    except ValueError:  # Python converts no more than 4,300 digits.
        raise invalid("A number cannot be read.", site=Site(file, line)) from None
    return statements


def _statement(parser: Any, tokens: Any) -> Any:
    """SLL prediction is nine times as fast as LL, but may refuse what is valid."""
    start = tokens.index
    parser._interp.predictionMode = PredictionMode.SLL
    try:
        return parser.statementOrScope()
    except ParseCancellationException:
        parser.reset()
        parser.state = -1
        tokens.seek(start)
        parser._interp.predictionMode = PredictionMode.LL
        return parser.statementOrScope()


def _syntax_error(error: Any, parser: Any, file: str, version: int) -> PevalError:
    token = error.offendingToken
    found = "the end of the file" if token.type == Token.EOF else _shown(token.text)
    earlier = parser.getTokenStream().tokens[: token.tokenIndex]
    last = next((t for t in reversed(earlier) if t.channel == Token.DEFAULT_CHANNEL), None)
    if last is None:
        return invalid(f"A program cannot start with {found}.", site=Site(file, token.line))
    message = f"There is a syntax error at {found}, after {_shown(last.text)}."
    is_open = last.type not in (_Lexer.SEMICOLON, _Lexer.LBRACE, _Lexer.RBRACE)
    if is_open and (token.line > last.line or token.type == Token.EOF):
        return invalid(message, "End the statement, with ';'.", Site(file, last.line))
    fix = ""
    if token.type == Token.EOF:
        fix = "Close each block with '}'."
    elif token.text.isidentifier() and token.type not in (_Lexer.Identifier, _Lexer.OPENQASM):
        fix = f"{found} is a keyword. If it is meant as a name, choose another."
    elif version == 2:
        fix = READ_AS_2
    return invalid(message, fix, Site(file, token.line))


def _shown(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}...")


class _Refusing(ErrorListener):  # type: ignore[misc]
    def syntaxError(self, lexer: Any, _: Any, line: int, *__: Any) -> None:
        text = lexer.inputStream.getText(lexer._tokenStartCharIndex, lexer.inputStream.index)
        message = f"There is a syntax error at {_shown(text)}, which is no part of OpenQASM."
        raise invalid(message, site=Site(lexer.file, line))


class _BoundedLexer(_Lexer):  # type: ignore[misc]
    """Raises at the first mistake, and before deep nesting can slow the parser."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(InputStream(text))
        self.removeErrorListeners()
        self.addErrorListener(_Refusing())
        self.file = file
        self.opaque: set[int] = set()
        """The positions in the text of the `gate` keywords that stand for `opaque`."""
        self._waiting: deque[Any] = deque()
        self._depth = 0
        self._is_in_alias = self._awaits_operand = False
        self._last = Token.EOF

    def nextToken(self) -> Any:
        if self._waiting:
            return self._waiting.popleft()
        token = self._adapted(self._bounded())
        if self._last == _Lexer.FOR and token.type == _Lexer.Identifier:
            # Early versions of the language, and of Qiskit, give a loop's variable no type.
            self._waiting.append(token.clone())
            token.type, token.text = _Lexer.INT, ""
        if token.channel == Token.DEFAULT_CHANNEL:
            self._last = token.type
        return token

    def _adapted(self, token: Any) -> Any:
        return token

    def _bounded(self) -> Any:
        token = super().nextToken()
        while token.type == _Lexer.PLUS and self._awaits_operand:  # The grammar has no `+0.5`.
            token = super().nextToken()
        if token.channel == Token.DEFAULT_CHANNEL:
            self._awaits_operand = token.type in _BEFORE_OPERANDS
        if token.type in _NUMBERS and self._input.LA(1) == ord("j"):  # Qiskit writes Python's.
            token.type, token.text = _Lexer.ImaginaryLiteral, f"{token.text}im"
            self._interp.consume(self._input)
        elif token.type in (_Lexer.LET, _Lexer.SEMICOLON):
            self._is_in_alias = token.type == _Lexer.LET
        elif token.type == _Lexer.DOUBLE_PLUS and not self._is_in_alias:
            # The specification joins arrays with it, and the grammar only has it in `let`.
            token.type = _Lexer.DOUBLE_PIPE
        self._depth += (token.type in _OPENING) - (token.type in _CLOSING)
        if self._depth > MOST_NESTED:
            message = f"Brackets are nested more than {MOST_NESTED} deep."
            raise too_large(message, "Use variables or subroutines.", Site(self.file, token.line))
        return token


class _Version2Lexer(_BoundedLexer):
    """Makes `^` a power, `opaque` a gate with an empty body, and names of the newer keywords."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file)
        self._is_in_opaque = self._is_in_assignment = False
        self._condition_depth: int | None = None

    def _is_on_bits(self, token: Any) -> bool:
        """Whether a token is in a condition or an assignment, where dialects have `^` for xor."""
        if token.type == _Lexer.IF:
            self._condition_depth = self._depth
        elif token.type == _Lexer.RPAREN and self._depth == self._condition_depth:
            self._condition_depth = None
        elif token.type == _Lexer.SEMICOLON or token.type in _ASSIGNMENTS:
            self._is_in_assignment = token.type != _Lexer.SEMICOLON
        return self._is_in_assignment or self._condition_depth is not None

    def _adapted(self, token: Any) -> Any:
        text, is_on_bits = token.text, self._is_on_bits(token)
        if text == "opaque":
            token.type, self._is_in_opaque = _Lexer.GATE, True
            self.opaque.add(token.start)
        elif token.type == _Lexer.SEMICOLON and self._is_in_opaque:
            closing = token.clone()
            token.type, closing.type, self._is_in_opaque = _Lexer.LBRACE, _Lexer.RBRACE, False
            self._waiting.append(closing)
        elif token.type == _Lexer.CARET and not is_on_bits:
            token.type, token.text = _Lexer.DOUBLE_ASTERISK, "**"
        elif token.type != _Lexer.Identifier and text.isidentifier() and text not in _KEYWORDS_OF_2:
            token.type = _Lexer.Identifier
            # After `cal` or `pragma`, for example, the lexer has begun to read another language.
            self.mode(self.DEFAULT_MODE)
            self._modeStack.clear()
        return token


class _Visitor(reference.QASMNodeVisitor):  # type: ignore[misc]
    def __init__(self, lexer: _BoundedLexer) -> None:
        super().__init__()
        self._file = lexer.file
        self._opaque = lexer.opaque
        self._is_version_2 = isinstance(lexer, _Version2Lexer)

    def visitStatement(self, context: Any) -> Any:
        statement = super().visitStatement(context)
        statement.site = Site(self._file, context.getChild(-1).start.line)
        # Qiskit declares its delay as opaque, and that is a gate which does nothing.
        if context.start.start in self._opaque and statement.name.name != "delay":
            statement.is_opaque = True
        return statement

    def visitResetStatement(self, context: Any) -> Any:
        if not self._is_version_2:
            return super().visitResetStatement(context)
        # Qiskit's `initialize` is a gate with resets, and version 2 has no modifier to mind that.
        reset = ast.QuantumReset(self.visit(context.gateOperand()))
        return reference.add_span(reset, reference.get_span(context))

    def visitOldStyleDeclarationStatement(self, context: Any) -> Any:
        size = context.designator()
        if size is None or size.getText() != "[0]" or not self._in_global_scope():
            return super().visitOldStyleDeclarationStatement(context)
        name, zero = ast.Identifier(context.Identifier().getText()), ast.IntegerLiteral(0)
        empty = ast.ClassicalDeclaration(ast.BitType(zero), name, None)
        node = ast.QubitDeclaration(name, zero) if context.QREG() else empty
        return reference.add_span(node, reference.get_span(context))

    def visitForStatement(self, context: Any) -> Any:
        loop = super().visitForStatement(context)
        if not context.scalarType().getText() and not context.rangeExpression():
            items = context.setExpression()
            if not (items and _INTEGERS.fullmatch(items.getText())):
                message = f"The loop's variable {loop.identifier.name!r} has no type."
                site = Site(self._file, context.start.line)
                raise invalid(message, "Write it after `for`.", site)
        return loop

    def visitLogicalOrExpression(self, context: Any) -> Any:
        if context.op.text != "++":
            return super().visitLogicalOrExpression(context)
        joined = ast.Concatenation(*map(self.visit, context.expression()))
        return reference.add_span(joined, reference.get_span(context))

    def visitScope(self, context: Any) -> Any:
        block = super().visitScope(context)
        block.site = Site(self._file, context.start.line)
        return block

"""Makes mypy refuse `.get` with a key that a TypedDict lacks. By itself it lets that pass, as a value of `object`."""

from collections.abc import Callable

from mypy.plugin import MethodContext, Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.typeops import try_getting_str_literals
from mypy.types import Type, TypedDictType


def _get_known_key(call: MethodContext) -> Type:
    if isinstance(call.type, TypedDictType) and call.args and call.args[0]:
        for key in try_getting_str_literals(call.args[0][0], call.arg_types[0][0]) or []:
            if key not in call.type.items:
                call.api.fail(f'The TypedDict has no key "{key}"', call.context)
    return typed_dict_get_callback(call)


class KnownKeys(Plugin):
    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        return _get_known_key if fullname == "typing.Mapping.get" else None


def plugin(_version: str) -> type[Plugin]:
    return KnownKeys

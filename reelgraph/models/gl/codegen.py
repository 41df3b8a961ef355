"""Writes the GLSL through which a kernel's shader reads its operands and stores its results.

Shapes and strides become constants, so that the driver folds the address arithmetic and hoists it from loops.
Addresses are unsigned, which makes division cheaper and a guard one comparison; negative terms wrap around.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from reelgraph.gl.source import glsl_literal
from reelgraph.models.gl.kernels import Kernel
from reelgraph.models.gl.tensors import Affine, Formula, Shape, Tensor, View, merge_axes

Run = list[tuple[int, Shape]]
"""The axes that one index covers: the size of each, and its stride in the address and then in each guard."""


def write_accessors(kernel: Kernel) -> str:
    """Return the buffer declarations and functions. Binding 0 is the output; `kernel.reads` follow it."""
    lines: list[str] = []
    binding = 0

    def evaluation(tensor: Tensor, ranks: Shape, is_aligned: bool, own: View | None) -> tuple[str, str]:
        nonlocal binding
        names: dict[Tensor, str] = {own: "value"} if own else {}
        statements = []
        for view in tensor.views:
            if view != own:
                binding += 1
                lines.append(_loader(view, ranks, binding, is_aligned))
                arguments = ", ".join(f"uint(i{index})" for index in range(len(ranks)))
                statements.append(f"vec4 v{binding} = load{binding}({arguments});")
                names[view] = f"v{binding}"
        result = _evaluate(tensor, names, statements)
        return " ".join(statements), result

    for name, (tensor, ranks) in kernel.operands.items():
        body, result = evaluation(tensor, ranks, True, None)
        lines.append(f"vec4 {name}({_parameters('int', len(ranks))}) {{ {body} return {result}; }}")
    body, result = evaluation(kernel.epilogue, (kernel.output.ndim,), kernel.is_aligned, kernel.own)
    lines.append(_saver(kernel.output, kernel.is_aligned))
    lines.append(f"void store(int i0, vec4 value, int count) {{ {body} save(uint(i0), {result}, count); }}")
    return "\n".join(lines)


def _evaluate(term: Tensor | str, names: dict[Tensor, str], statements: list[str]) -> str:
    if isinstance(term, str):
        return term
    if isinstance(term, Formula) and term not in names:
        expression = term.template.format(*(_evaluate(each, names, statements) for each in term.operands))
        names[term] = f"t{len(statements)}"
        statements.append(f"vec4 {names[term]} = {expression};")
    return names[term]


def _loader(view: View, ranks: Shape, binding: int, is_aligned: bool) -> str:
    runs, forms = _runs(view, ranks), [view.address, *view.guards]
    parameters, last = _parameters("uint", len(ranks)), f"i{len(ranks) - 1}"
    outer = [f"i{index}" for index in range(len(ranks) - 1)]
    quads = _in_quads(runs, forms) if is_aligned else None
    kind = "vec4" if quads else "float"
    runs, forms, indices = (*quads, [*outer, f"({last} >> 2)"]) if quads else (runs, forms, [*outer, last])
    element = f"data{binding}[{_sum(runs, forms, 0, indices)}]"
    if view.guards:
        tests = [f"{_sum(runs, forms, n, indices)} < {forms[n].limit}u" for n in range(1, len(forms))]
        element = f"{' && '.join(tests)} ? {element} : {kind}({glsl_literal(view.fill)})"
    declaration = _declaration(binding, "readonly", kind)
    size, strides = runs[-1][-1] if runs[-1] else (4, ())
    if quads or (is_aligned and size % 4 == 0 and not any(strides)):
        return f"{declaration}\nvec4 load{binding}({parameters}) {{ return vec4({element}); }}"
    end = math.prod(size for size, _ in runs[-1]) - 1
    places = [last, *(f"min({last} + {step}u, {end}u)" for step in (1, 2, 3))]
    elements = ", ".join(f"element{binding}({', '.join([*outer, place])})" for place in places)
    return (
        f"{declaration}\nfloat element{binding}({parameters}) {{ return {element}; }}\n"
        f"vec4 load{binding}({parameters}) {{ return vec4({elements}); }}"
    )


def _saver(view: View, is_aligned: bool) -> str:
    runs, forms = _runs(view, (view.ndim,)), (view.address,)
    if quads := _in_quads(runs, forms) if is_aligned else None:
        body = f"data0[{_sum(*quads, 0, ['(i >> 2)'])}] = value;"
    else:
        body = " ".join(
            f"if (count > {step}) data0[{_sum(runs, forms, 0, [f'(i + {step}u)'])}] = value[{step}];"
            for step in range(4)
        )
    declaration = _declaration(0, "writeonly", "vec4" if quads else "float")
    return f"{declaration}\nvoid save(uint i, vec4 value, int count) {{ {body} }}"


def _runs(view: View, ranks: Shape) -> list[Run]:
    forms = (view.address, *view.guards)
    return [
        merge_axes(view.shape[start:stop], [form.strides[start:stop] for form in forms])
        for start, stop in pairwise(accumulate(ranks, initial=0))
    ]


def _in_quads(runs: list[Run], forms: Sequence[Affine]) -> tuple[list[Run], list[Affine]] | None:
    """Return the same walk in units of vec4, if every four elements are one, and guarded as one."""
    if not runs[-1]:
        return None
    size, fastest = runs[-1][-1]
    slower = [*runs[:-1], runs[-1][:-1]]
    steps = [size, forms[0].offset, *(strides[0] for run in slower for _, strides in run)]
    if fastest[0] != 1 or any(fastest[1:]) or any(step % 4 for step in steps):
        return None
    scaled = [[(size, (strides[0] // 4, *strides[1:])) for size, strides in run] for run in slower]
    scaled[-1].append((size // 4, fastest))
    return scaled, [forms[0]._replace(offset=forms[0].offset // 4), *forms[1:]]


def _sum(runs: list[Run], forms: Sequence[Affine], form: int, indices: Sequence[str]) -> str:
    terms = [f"{forms[form].offset % 2**32}u"]
    for run, index in zip(runs, indices, strict=True):
        for place, (size, strides) in enumerate(run):
            if strides[form]:
                faster = math.prod(size for size, _ in run[place + 1 :])
                position = index + (f" / {faster}u" if faster > 1 else "") + (f" % {size}u" if place else "")
                terms.append(f"{position} * {strides[form] % 2**32}u")
    return " + ".join(terms)


def _parameters(kind: str, count: int) -> str:
    return ", ".join(f"{kind} i{index}" for index in range(count))


def _declaration(binding: int, access: str, kind: str) -> str:
    block = f"buffer Block{binding} {{ {kind} data{binding}[]; }}"
    return f"layout(std430, binding = {binding}) restrict {access} {block};"

"""Writes out Spark's analysed plans for src/verify/lineage/, which sends this file to the local engine as a notebook.

It runs no query. A plan's own toJSON() leaves out each node's output, and the rows of an UNPIVOT or a ROLLUP.
"""

import json
from typing import Any

from pyspark.sql import SparkSession

Node = dict[str, Any]

_WITH_ID = {"AttributeReference", "OuterReference", "Alias"}
_WITH_PLAN = {"ScalarSubquery", "ListQuery", "Exists", "LateralSubquery"}


def plans_of(spark: SparkSession, queries: str) -> str:
    return json.dumps([_answer(spark, sql) for sql in json.loads(queries)])


def _answer(spark: SparkSession, sql: str) -> Node:
    try:
        frame: Any = spark.sql(sql)
        return {"plan": _plan(frame._jdf.queryExecution().analyzed())}
    except Exception as error:
        return {"error": str(error)}


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(index) for index in range(sequence.size())]


def _output(plan: Any) -> list[Node]:
    """Each call into Java costs, so they come as one text. An attribute prints as name#12, and a long as name#12L."""
    parts = [text.rpartition("#") for text in plan.output().mkString("\0").split("\0") if text]
    return [{"name": name, "id": int(number.rstrip("L"))} for name, _, number in parts]


def _plan(plan: Any) -> Node:
    kind = plan.nodeName()
    node: Node = {"kind": kind, "output": _output(plan), "expressions": [], "children": []}
    if kind == "View":
        return {**node, "table": plan.desc().identifier().unquotedString()}
    node["expressions"] = [_expression(each) for each in _items(plan.expressions())]
    node["children"] = [_plan(each) for each in _items(plan.children())]
    if kind in ("Project", "Aggregate"):
        start, stop = plan.origin().startIndex(), plan.origin().stopIndex()
        if start.isDefined() and stop.isDefined():
            node["span"] = [start.get(), stop.get() + 1]
    if kind == "Aggregate":
        node["groups"] = plan.groupingExpressions().size()
    elif kind in ("CTERelationDef", "UnionLoop"):
        node["label"] = plan.id()
    elif kind == "CTERelationRef":
        node["label"] = plan.cteId()
    elif kind == "UnionLoopRef":
        node["label"] = plan.loopId()
    return node


def _expression(expression: Any) -> Node:
    kind = expression.nodeName()
    node: Node = {"kind": kind, "children": []}
    if kind in _WITH_PLAN:
        return {**node, "plan": _plan(expression.plan())}
    if kind in _WITH_ID:
        node["id"] = expression.exprId().id()
    if kind not in ("AttributeReference", "Literal"):
        node["children"] = [_expression(each) for each in _items(expression.children())]
    if kind == "GetStructField":
        node["fields"] = [expression.childSchema().apply(expression.ordinal()).name()]
    elif kind in ("CreateNamedStruct", "Cast") and expression.dataType().typeName() == "struct":
        node["fields"] = list(expression.dataType().fieldNames())
    return node

"""TPC-H in Ibis, within what ibis-substrait compiles.

It has no outer references, anti joins, decimal constants or LIKE, so those are written in other ways. It also loses
a mere choice of columns after a join, so each query ends in an aggregate or computes something.
"""

from datetime import date

import ibis
from ibis import _


def queries(table):
    names = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
    customer, lineitem, nation, orders, part, partsupp, region, supplier = map(table, names)
    volume = _.l_extendedprice * (1 - _.l_discount)

    def during(column, start, end):
        return (column >= date.fromisoformat(start)) & (column < date.fromisoformat(end))

    def joined(first, *links):
        for other, left, right in links:
            first = first.join(other, first[left] == other[right])
        return first

    def nation_as(prefix):
        return nation.select(**{prefix + "_key": _.n_nationkey, prefix + "_nation": _.n_name})

    def one_if(condition):
        return ibis.ifelse(condition, ibis.literal(1, "int64"), ibis.literal(0, "int64"))

    def double(value):
        return value.cast("float64")

    q = {}
    q[1] = (
        lineitem.filter(_.l_shipdate <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            sum_qty=_.l_quantity.sum(),
            sum_base_price=_.l_extendedprice.sum(),
            sum_disc_price=volume.sum(),
            sum_charge=(volume * (1 + _.l_tax)).sum(),
            avg_qty=_.l_quantity.mean(),
            avg_price=_.l_extendedprice.mean(),
            avg_disc=_.l_discount.mean(),
            count_order=_.count(),
        )
        .order_by("l_returnflag", "l_linestatus")
    )

    european = joined(
        partsupp,
        (supplier, "ps_suppkey", "s_suppkey"),
        (nation, "s_nationkey", "n_nationkey"),
        (region, "n_regionkey", "r_regionkey"),
    )
    cheapest = european.filter(_.r_name == "EUROPE").group_by(key=_.ps_partkey).agg(cost=_.ps_supplycost.min())
    q[2] = (
        joined(european, (part, "ps_partkey", "p_partkey"), (cheapest, "p_partkey", "key"))
        .filter(_.p_size == 15, _.p_type.endswith("BRASS"), _.r_name == "EUROPE", _.ps_supplycost == _.cost)
        .select("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", "s_address", "s_phone", "s_comment")
        .order_by(_.s_acctbal.desc(), "n_name", "s_name", "p_partkey")
        .limit(100)
    )

    sales = joined(customer, (orders, "c_custkey", "o_custkey"), (lineitem, "o_orderkey", "l_orderkey"))
    q[3] = (
        sales.filter(_.c_mktsegment == "BUILDING", _.o_orderdate < date(1995, 3, 15), _.l_shipdate > date(1995, 3, 15))
        .group_by("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=volume.sum())
        .select("l_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .order_by(_.revenue.desc(), "o_orderdate")
        .limit(10)
    )
    late = lineitem.filter(_.l_commitdate < _.l_receiptdate)
    q[4] = (
        orders.filter(during(_.o_orderdate, "1993-07-01", "1993-10-01"), _.o_orderkey.isin(late.l_orderkey))
        .group_by("o_orderpriority")
        .agg(order_count=_.count())
        .order_by("o_orderpriority")
    )
    supplied = joined(sales, (supplier, "l_suppkey", "s_suppkey"))
    q[5] = (
        joined(supplied, (nation, "s_nationkey", "n_nationkey"), (region, "n_regionkey", "r_regionkey"))
        .filter(_.c_nationkey == _.s_nationkey, _.r_name == "ASIA", during(_.o_orderdate, "1994-01-01", "1995-01-01"))
        .group_by("n_name")
        .agg(revenue=volume.sum())
        .order_by(_.revenue.desc())
    )
    q[6] = lineitem.filter(
        during(_.l_shipdate, "1994-01-01", "1995-01-01"), double(_.l_discount).between(0.049, 0.071), _.l_quantity < 24
    ).agg(revenue=(_.l_extendedprice * _.l_discount).sum())
    q[7] = (
        joined(supplied, (nation_as("supp"), "s_nationkey", "supp_key"), (nation_as("cust"), "c_nationkey", "cust_key"))
        .filter(
            _.supp_nation.isin(["FRANCE", "GERMANY"]),
            _.cust_nation.isin(["FRANCE", "GERMANY"]),
            _.supp_nation != _.cust_nation,
            during(_.l_shipdate, "1995-01-01", "1997-01-01"),
        )
        .group_by("supp_nation", "cust_nation", l_year=_.l_shipdate.year())
        .agg(revenue=volume.sum())
        .order_by("supp_nation", "cust_nation", "l_year")
    )
    q[8] = (
        joined(
            supplied,
            (part, "l_partkey", "p_partkey"),
            (nation, "c_nationkey", "n_nationkey"),
            (region, "n_regionkey", "r_regionkey"),
            (nation_as("supp"), "s_nationkey", "supp_key"),
        )
        .filter(
            _.r_name == "AMERICA",
            during(_.o_orderdate, "1995-01-01", "1997-01-01"),
            _.p_type == "ECONOMY ANODIZED STEEL",
        )
        .group_by(o_year=_.o_orderdate.year())
        .agg(brazil=(volume * one_if(_.supp_nation == "BRAZIL")).sum(), total=volume.sum())
        .select("o_year", mkt_share=double(_.brazil) / double(_.total))
        .order_by("o_year")
    )
    q[9] = (
        joined(
            lineitem,
            (part, "l_partkey", "p_partkey"),
            (supplier, "l_suppkey", "s_suppkey"),
            (partsupp, "l_partkey", "ps_partkey"),
            (orders, "l_orderkey", "o_orderkey"),
            (nation, "s_nationkey", "n_nationkey"),
        )
        .filter(_.ps_suppkey == _.l_suppkey, _.p_name.contains("green"))
        .group_by("n_name", o_year=_.o_orderdate.year())
        .agg(sum_profit=(volume - _.ps_supplycost * _.l_quantity).sum())
        .order_by("n_name", _.o_year.desc())
    )
    q[10] = (
        joined(sales, (nation, "c_nationkey", "n_nationkey"))
        .filter(during(_.o_orderdate, "1993-10-01", "1994-01-01"), _.l_returnflag == "R")
        .group_by("c_custkey", "c_name", "c_acctbal", "c_phone", "n_name", "c_address", "c_comment")
        .agg(revenue=volume.sum())
        .select("c_custkey", "c_name", "revenue", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment")
        .order_by(_.revenue.desc())
        .limit(20)
    )
    german = joined(partsupp, (supplier, "ps_suppkey", "s_suppkey"), (nation, "s_nationkey", "n_nationkey")).filter(
        _.n_name == "GERMANY"
    )
    stock = (german.ps_supplycost * german.ps_availqty).sum()
    q[11] = (
        german.group_by("ps_partkey")
        .agg(value=stock)
        .filter(_.value * 10000 > german.agg(total=stock).total.as_scalar())
        .order_by(_.value.desc())
    )
    urgent = _.o_orderpriority.isin(["1-URGENT", "2-HIGH"])
    q[12] = (
        joined(orders, (lineitem, "o_orderkey", "l_orderkey"))
        .filter(
            _.l_shipmode.isin(["MAIL", "SHIP"]),
            _.l_commitdate < _.l_receiptdate,
            _.l_shipdate < _.l_commitdate,
            during(_.l_receiptdate, "1994-01-01", "1995-01-01"),
        )
        .group_by("l_shipmode")
        .agg(high_line_count=one_if(urgent).sum(), low_line_count=one_if(~urgent).sum())
        .order_by("l_shipmode")
    )
    q[14] = (
        joined(lineitem, (part, "l_partkey", "p_partkey"))
        .filter(during(_.l_shipdate, "1995-09-01", "1995-10-01"))
        .agg(promoted=(volume * one_if(_.p_type.startswith("PROMO"))).sum(), total=volume.sum())
        .select(promo_revenue=100 * double(_.promoted) / double(_.total))
    )
    revenue = (
        lineitem.filter(during(_.l_shipdate, "1996-01-01", "1996-04-01")).group_by("l_suppkey").agg(total=volume.sum())
    )
    q[15] = (
        joined(supplier, (revenue.filter(_.total == _.total.max()), "s_suppkey", "l_suppkey"))
        .filter(_.total > 0)
        .select("s_suppkey", "s_name", "s_address", "s_phone", "total")
        .order_by("s_suppkey")
    )
    usual = lineitem.group_by(key=_.l_partkey).agg(mean=double(_.l_quantity).mean())
    q[17] = (
        joined(lineitem, (part, "l_partkey", "p_partkey"), (usual, "p_partkey", "key"))
        .filter(_.p_brand == "Brand#23", _.p_container == "MED BOX", double(_.l_quantity) < 0.2 * _.mean)
        .agg(total=_.l_extendedprice.sum())
        .select(avg_yearly=double(_.total) / 7.0)
    )
    large = lineitem.group_by("l_orderkey").agg(quantity=_.l_quantity.sum()).filter(_.quantity > 300)
    q[18] = (
        sales.filter(_.o_orderkey.isin(large.l_orderkey))
        .group_by("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .agg(quantity=_.l_quantity.sum())
        .order_by(_.o_totalprice.desc(), "o_orderdate")
        .limit(100)
    )

    def kind(brand, size, containers, quantity, largest):
        return (
            (_.p_brand == brand)
            & _.p_container.isin([f"{size} {container}" for container in containers.split()])
            & (_.l_quantity >= quantity)
            & (_.l_quantity <= quantity + 10)
            & _.p_size.between(1, largest)
        )

    q[19] = (
        joined(lineitem, (part, "l_partkey", "p_partkey"))
        .filter(
            kind("Brand#12", "SM", "CASE BOX PACK PKG", 1, 5)
            | kind("Brand#23", "MED", "BAG BOX PKG PACK", 10, 10)
            | kind("Brand#34", "LG", "CASE BOX PACK PKG", 20, 15),
            _.l_shipmode.isin(["AIR", "AIR REG"]),
            _.l_shipinstruct == "DELIVER IN PERSON",
        )
        .agg(revenue=volume.sum())
    )
    shipped = (
        lineitem.filter(during(_.l_shipdate, "1994-01-01", "1995-01-01"))
        .group_by("l_partkey", "l_suppkey")
        .agg(quantity=_.l_quantity.sum())
    )
    excess = joined(partsupp, (shipped, "ps_partkey", "l_partkey"), (part, "ps_partkey", "p_partkey")).filter(
        _.ps_suppkey == _.l_suppkey, _.p_name.startswith("forest"), _.ps_availqty * 2 > _.quantity
    )
    q[20] = (
        joined(supplier, (nation, "s_nationkey", "n_nationkey"))
        .filter(_.n_name == "CANADA", _.s_suppkey.isin(excess.ps_suppkey))
        .select("s_name", "s_address")
        .order_by("s_name")
    )
    several = lineitem.group_by("l_orderkey").agg(count=_.l_suppkey.nunique()).filter(_["count"] > 1)
    alone = late.group_by("l_orderkey").agg(count=_.l_suppkey.nunique()).filter(_["count"] == 1)
    q[21] = (
        joined(
            late,
            (supplier, "l_suppkey", "s_suppkey"),
            (orders, "l_orderkey", "o_orderkey"),
            (nation, "s_nationkey", "n_nationkey"),
        )
        .filter(
            _.o_orderstatus == "F",
            _.n_name == "SAUDI ARABIA",
            _.o_orderkey.isin(several.l_orderkey),
            _.o_orderkey.isin(alone.l_orderkey),
        )
        .group_by("s_name")
        .agg(numwait=_.count())
        .order_by(_.numwait.desc(), "s_name")
        .limit(100)
    )
    coded = customer.mutate(code=_.c_phone.substr(0, 2)).filter(_.code.isin(["13", "31", "23", "29", "30", "18", "17"]))
    usual_balance = coded.filter(_.c_acctbal > 0).agg(mean=double(_.c_acctbal).mean())["mean"].as_scalar()
    q[22] = (
        coded.filter(double(_.c_acctbal) > usual_balance, ~_.c_custkey.isin(orders.o_custkey))
        .group_by("code")
        .agg(numcust=_.count(), totacctbal=_.c_acctbal.sum())
        .order_by("code")
    )
    return q

"""Simulated business tables."""

from __future__ import annotations

import numpy as np
import pandas as pd

# What each value adds to a borrower's risk, in the units of `make_loans`.
PURPOSES = {"car": -0.5, "home repair": -0.3, "credit card": 0.2, "medical": 0.3, "business": 0.8}
HOMES = {"own": -0.4, "mortgage": -0.1, "rent": 0.4}
JOBS = (
    "accountant analyst baker builder cashier cleaner clerk cook designer driver electrician engineer farmer "
    "guard lawyer manager mechanic nurse painter pharmacist plumber programmer teacher waiter"
)
STATES = "AZ CA CO FL GA IL IN MA MD MI MN MO NC NJ NY OH PA TN TX VA WA WI"
REGIONS = ("north", "south", "east", "west")


def make_loans(rows: int = 3000, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate loan applications, with a credit report as side data.

    The application's columns explain most of a borrower's risk. The credit score and the interest rate both
    follow that risk, with noise of their own.

    Parameters
    ----------
    rows : int, default=3000
        The number of loans.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        The application is ``income``, ``amount``, ``years_employed`` (with missing values), ``job``,
        ``state``, ``home`` and ``purpose``. The credit report is ``credit_score`` and ``late_payments``.
        The label is ``rate``, in percent.
    """
    rng = np.random.default_rng(random_state)
    jobs = {job: rng.normal(0, 0.6) for job in JOBS.split()}
    states = {state: rng.normal(0, 0.4) for state in STATES.split()}
    loans = pd.DataFrame(
        {
            "income": rng.lognormal(11, 0.5, rows).round(-2),
            "amount": rng.lognormal(9.3, 0.6, rows).round(-2),
            "years_employed": rng.exponential(6, rows).round(),
            "job": rng.choice(list(jobs), rows),
            "state": rng.choice(list(states), rows),
            "home": rng.choice(list(HOMES), rows),
            "purpose": rng.choice(list(PURPOSES), rows),
        }
    )
    risk = 0.7 * np.log(5.5 * loans.amount / loans.income) - 0.3 * np.log((1 + loans.years_employed) / 5)
    risk += (
        loans.job.map(jobs) + loans.state.map(states) + loans.home.map(HOMES) + loans.purpose.map(PURPOSES)
    )
    risk += rng.normal(0, 0.3, rows)
    return loans.assign(
        years_employed=loans.years_employed.mask(rng.random(rows) < 0.08),
        credit_score=(690 - 40 * risk + rng.normal(0, 15, rows)).round(),
        late_payments=rng.poisson(np.exp(0.6 * risk - 0.5)),
        rate=(12 + 2 * risk + rng.normal(0, 0.7, rows)).round(2),
    )


def make_sales(stores: int = 40, weeks: int = 52, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate one product's weekly sales in a chain of stores.

    Sales are Poisson counts. Each region and each store has its own level of demand, each store its own
    response to the price, and a promotion multiplies the demand.

    Parameters
    ----------
    stores : int, default=40
        The number of stores, in four regions.
    weeks : int, default=52
        The number of weeks, from the first Monday of 2025.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        ``week``, ``region``, ``store``, ``price`` and ``promotion``, and the label ``units``.
    """
    rng = np.random.default_rng(random_state)
    store = np.tile(np.arange(stores), weeks)
    region = store % len(REGIONS)
    price = rng.uniform(2, 4, len(store)).round(2)
    promotion = rng.random(len(store)) < 0.2
    level = 3.5 + rng.normal(0, 0.5, len(REGIONS))[region] + rng.normal(0, 0.3, stores)[store]
    elasticity = rng.normal(-1.5, 0.3, stores)[store]
    demand = np.exp(level + elasticity * np.log(price / 3) + 0.5 * promotion)
    return pd.DataFrame(
        {
            "week": pd.date_range("2025-01-06", periods=weeks, freq="7D").repeat(stores),
            "region": np.array(REGIONS)[region],
            "store": store,
            "price": price,
            "promotion": promotion,
            "units": rng.poisson(demand),
        }
    )


def make_coupons(
    stores: int = 80, customers: int = 200, *, airports: int = 3, random_state: int = 0
) -> pd.DataFrame:
    """Simulate which customers of a chain redeem a coupon.

    The stores range from city centres to the countryside, and the table does not say where each lies. In a
    city, young customers with small baskets redeem the coupon, and in the countryside older ones with large
    baskets do. One customer says little about the kind of store, but a store's customers together show it.
    The last few stores are in airports, where the customers and the rule are unlike all others.

    Parameters
    ----------
    stores : int, default=80
        The number of stores.
    customers : int, default=200
        The number of customers of each.
    airports : int, default=3
        How many of the stores are in airports.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        ``store``, the inputs ``age``, ``basket``, ``km_from_home`` and ``visits``, and the label ``redeems``.
    """
    rng = np.random.default_rng(random_state)
    store = np.repeat(np.arange(stores), customers)
    # From -1 in a city centre to 1 in the countryside.
    rurality = rng.uniform(-1, 1, stores)[store]
    age, basket, distance, visits = rng.normal(size=(4, len(store)))
    # The rule turns by half a circle from the city to the countryside.
    angle = 0.5 * np.pi * rurality
    log_odds = 2 * (np.sin(angle) * (age + basket) + np.cos(angle) * (visits - distance))
    in_airport = store >= stores - airports
    log_odds = np.where(in_airport, 2 * (basket - age), log_odds)
    distance += 10 * in_airport
    visits -= 2.5 * in_airport
    return pd.DataFrame(
        {
            "store": store,
            "age": (45 + 10 * (age + 0.5 * rurality)).clip(18).round(),
            "basket": np.exp(3.5 + 0.4 * (basket + 0.5 * rurality)).round(2),
            "km_from_home": np.exp(1 + 0.4 * (distance + 0.5 * rurality)).round(1),
            "visits": (20 + 5 * (visits - 0.5 * rurality)).clip(1).round(),
            "redeems": log_odds + rng.logistic(size=len(store)) > 0,
        }
    )

from datetime import date, timedelta

ORDERS = {
    7: {"item": "Kettle", "shipped": "2030-03-04"},
    8: {"item": "Teapot", "shipped": None},
}
TRANSIT = timedelta(days=3)


def order(number):
    shipped = ORDERS[number]["shipped"]
    arrives = shipped and (date.fromisoformat(shipped) + TRANSIT).isoformat()
    return {"id": number, "item": ORDERS[number]["item"], "arrives": arrives}

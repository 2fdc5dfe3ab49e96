ORDERS = {
    7: {"item": "Kettle", "shipped": "2030-03-04"},
    8: {"item": "Teapot", "shipped": None},
}


def order(number):
    return {"id": number, "item": ORDERS[number]["item"]}

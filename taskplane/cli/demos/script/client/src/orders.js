export async function describeOrder(id, fetch) {
  const response = await fetch(`/orders/${id}`);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return `${body.item}, ${body.arrives ? `arrives on ${body.arrives}` : "not shipped yet"}`;
}

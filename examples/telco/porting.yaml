openapi: 3.1.0
info: { title: NumberPorting, version: v2 }
servers:
  - url: /rest
paths:
  /numbers/{number}/porting:
    post:
      operationId: port
      parameters:
        - { name: number, in: path, required: true, schema: { type: string } }
      requestBody:
        content:
          application/json:
            schema: { type: object, properties: { carrier: { type: string } } }
      responses:
        "200": { description: The number has been ported }
